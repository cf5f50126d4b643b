#include "service/http/event_loop.h"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <thread>
#include <utility>

#include "absl/synchronization/notification.h"
#include "base/thread_pool.h"

namespace contextd {
namespace {

namespace asio = boost::asio;

template <typename Source>
struct Waiting {
  Source source;
  EventLoop::Task task;
};

using Watched = Waiting<asio::posix::stream_descriptor>;

void AwaitReadable(const std::shared_ptr<Watched>& watched) {
  watched->source.async_wait(asio::posix::descriptor_base::wait_read,
                             [weak = std::weak_ptr(watched)](boost::system::error_code error) {
                               const std::shared_ptr<Watched> alive = weak.lock();
                               if (error || !alive) return;
                               alive->task();
                               AwaitReadable(alive);
                             });
}

}  // namespace

struct EventLoop::Parts {
  explicit Parts(size_t most_workers) : workers(most_workers) {}

  asio::io_context context{1};
  asio::executor_work_guard<asio::io_context::executor_type> guard = asio::make_work_guard(context);
  ThreadPool workers;
  std::thread thread{[this] { context.run(); }};
};

EventLoop::EventLoop(size_t most_workers) : parts_(std::make_unique<Parts>(most_workers)) {}
EventLoop::~EventLoop() { Stop(); }  // NOLINT(bugprone-exception-escape): only if no thread can be joined.

void EventLoop::Post(Task task) { asio::post(parts_->context, std::move(task)); }
void EventLoop::Offload(Task work) { parts_->workers.Post(std::move(work)); }

EventLoop::Handle EventLoop::After(absl::Duration delay, Task task) {
  const auto timer = std::make_shared<Waiting<asio::steady_timer>>(Waiting<asio::steady_timer>{
      asio::steady_timer(parts_->context, absl::ToChronoNanoseconds(delay)), std::move(task)});
  timer->source.async_wait([weak = std::weak_ptr(timer)](boost::system::error_code error) {
    if (const auto alive = weak.lock(); alive && !error) alive->task();
  });
  return timer;
}

EventLoop::Handle EventLoop::Watch(int descriptor, Task task) {
  const auto watched = std::make_shared<Watched>(Watched{{parts_->context, descriptor}, std::move(task)});
  AwaitReadable(watched);
  return watched;
}

void EventLoop::RunAndWait(const Task& task) {
  absl::Notification done;
  Post([&] {
    task();
    done.Notify();
  });
  done.WaitForNotification();
}

void EventLoop::Stop() {
  if (!parts_->thread.joinable()) return;
  parts_->workers.Join();
  RunAndWait([this] { parts_->context.stop(); });
  parts_->thread.join();
}

asio::io_context& EventLoop::context() { return parts_->context; }

}  // namespace contextd
