#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace google::protobuf {
class Message;
}

namespace grpc {
class Channel;
}

namespace contextd {

inline constexpr const char* kUsualServer = "127.0.0.1:50051";

struct ClientOptions {
  std::string address = kUsualServer;
  std::string api_key;
  // PEM files. The first turns TLS on, and the other two are for a server that asks for a certificate.
  std::string ca_file;
  std::string cert_file;
  std::string key_file;
};

// Calls a ContextService, for the commands and the tests. Thread-safe.
class Client {
 public:
  static absl::StatusOr<std::unique_ptr<Client>> Create(const ClientOptions& options);
  static std::unique_ptr<Client> Over(std::shared_ptr<grpc::Channel> channel);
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
  explicit Client(std::unique_ptr<Channel> channel);

  std::unique_ptr<Channel> channel_;
};

}  // namespace contextd
