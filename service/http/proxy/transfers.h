#pragma once

#include <map>
#include <memory>

#include "absl/status/status.h"
#include "service/http/event_loop.h"
#include "service/http/message.h"

namespace contextd {

// Requests to upstreams, over connections that it keeps. It verifies certificates, obeys the usual proxy variables and
// follows no redirect. It is used on the event loop alone.
class Transfers {
 public:
  struct Request {
    std::string method;
    std::string url;
    Headers headers;
    // It is let go when the reply begins.
    std::shared_ptr<const std::string> body;
  };

  class Receiver {
   public:
    virtual ~Receiver() = default;

    // False ends the transfer, with CANCELLED.
    virtual bool OnHead(int status, Headers headers) = 0;
    // False leaves the bytes for after Resume.
    virtual bool OnData(absl::string_view bytes) = 0;
    // The error is CANCELLED, DEADLINE_EXCEEDED or UNAVAILABLE, and never names the URL.
    virtual void OnEnd(const absl::Status& status) = 0;
  };

  // An upstream may be silent for `idle`.
  Transfers(EventLoop& loop, absl::Duration idle);
  ~Transfers();

  // A receiver has one transfer at a time, and is held until its end.
  void Start(Request request, std::shared_ptr<Receiver> receiver);
  void Resume(const Receiver& receiver);
  // The receiver is told nothing more. Not for use inside one of its callbacks.
  void Cancel(const Receiver& receiver);

 private:
  struct Transfer;

  void Configure(Transfer& transfer) const;
  void Drive(int socket, int events);
  void DriveReady();

  EventLoop& loop_;
  const absl::Duration idle_;
  // libcurl's sockets are all in one epoll set, which the loop watches.
  const int sockets_;
  EventLoop::Handle watch_;
  EventLoop::Handle timer_;
  void* multi_;
  std::map<const Receiver*, std::unique_ptr<Transfer>> transfers_;
};

}  // namespace contextd
