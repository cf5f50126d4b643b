#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace google::protobuf {
class Message;
}

namespace contextd {

// Calls a ContextService, for the commands and the tests. Thread-safe.
class Client {
 public:
  explicit Client(const std::string& address);
  ~Client();

  // The method is the one named by the request's type.
  template <typename Reply>
  absl::StatusOr<Reply> Call(const google::protobuf::Message& request) const {
    Reply reply;
    if (absl::Status status = Call(request, reply); !status.ok()) return status;
    return reply;
  }

  absl::Status Call(const google::protobuf::Message& request, google::protobuf::Message& reply) const;

 private:
  struct Channel;
  std::unique_ptr<Channel> channel_;
};

}  // namespace contextd
