#pragma once

#include <functional>
#include <memory>

#include "absl/time/time.h"

namespace boost::asio {
class io_context;  // NOLINT(readability-identifier-naming)
}

namespace contextd {

// One thread that does all the port's I/O and never blocks, and workers for what may.
class EventLoop {
 public:
  using Task = std::function<void()>;
  // Dropping it, on the loop, cancels what it stands for.
  using Handle = std::shared_ptr<void>;

  explicit EventLoop(size_t most_workers);
  ~EventLoop();

  // These two may be called from any thread.
  void Post(Task task);
  void Offload(Task work);

  [[nodiscard]] Handle After(absl::Duration delay, Task task);
  // Runs `task` whenever the descriptor can be read. It takes the descriptor, and closes it in the end.
  [[nodiscard]] Handle Watch(int descriptor, Task task);

  // Runs `task` on the loop, and waits for it.
  void RunAndWait(const Task& task);
  // Lets the workers finish, and then ends the loop.
  void Stop();

  boost::asio::io_context& context();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace contextd
