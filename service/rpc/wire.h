#pragma once

#include "absl/status/status.h"

namespace google::protobuf {
class Message;
}
namespace grpc {
class ByteBuffer;
}

namespace contextd {
namespace v1 {
class AssembleContextResponse;
}

// Refuses a request of over a million fields before parsing it: each can take a hundred times its bytes in memory.
absl::Status ParseRequest(const grpc::ByteBuffer& bytes, google::protobuf::Message& request);

absl::Status SerializeReply(const google::protobuf::Message& reply, grpc::ByteBuffer& bytes);
// Sends `request_json` from where it lies. Protobuf would copy it, and check slowly that it is UTF-8.
absl::Status SerializeReply(v1::AssembleContextResponse&& reply, grpc::ByteBuffer& bytes);

}  // namespace contextd
