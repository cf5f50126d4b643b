#pragma once

#include "absl/status/status.h"

namespace google::protobuf {
class Message;
}
namespace grpc {
class ByteBuffer;
}

namespace contextd {

// Refuses a request of over a million fields before parsing it: each can take a hundred times its bytes in memory.
absl::Status ParseRequest(const grpc::ByteBuffer& bytes, google::protobuf::Message& request);

// May move from `reply`.
absl::Status SerializeReply(google::protobuf::Message& reply, grpc::ByteBuffer& bytes);

}  // namespace contextd
