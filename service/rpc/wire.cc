#include "service/rpc/wire.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/message.h>
#include <grpcpp/support/byte_buffer.h>

#include <array>
#include <limits>

#include "base/status.h"
#include "contextd/v1/assemble.pb.h"

namespace contextd {
namespace {

// A field's tag is its number, and then three bits for one of these. Groups, which have the others, are refused.
enum WireType : uint8_t { kVarint = 0, kEightBytes = 1, kLengthFirst = 2, kFourBytes = 5 };
constexpr int kTypeBits = 3;

constexpr int kMostFields = 1'000'000;
constexpr size_t kLongestBorrowed = 1 << 30;

bool Skip(google::protobuf::io::CodedInputStream& input, uint32_t wire) {
  if (uint64_t value = 0; wire == kVarint) return input.ReadVarint64(&value);
  if (int length = 0; wire == kLengthFirst) return input.ReadVarintSizeAsInt(&length) && input.Skip(length);
  return (wire == kEightBytes || wire == kFourBytes) && input.Skip(wire == kEightBytes ? 8 : 4);
}

// False if they pass `left`, or are malformed. No message of the API holds itself, so the depth is bounded.
bool CountFields(google::protobuf::io::CodedInputStream& input, const google::protobuf::Descriptor& type, int& left) {
  while (const uint32_t tag = input.ReadTag()) {
    const uint32_t wire = tag % (1 << kTypeBits);
    if (--left < 0) return false;
    const google::protobuf::FieldDescriptor* field = type.FindFieldByNumber(static_cast<int>(tag >> kTypeBits));
    if (field == nullptr || field->message_type() == nullptr || wire != kLengthFirst) {
      if (!Skip(input, wire)) return false;
      continue;
    }
    const auto outer = input.ReadLengthAndPushLimit();
    if (!CountFields(input, *field->message_type(), left)) return false;
    input.PopLimit(outer);
  }
  return true;
}

absl::Status SerializeCopying(const google::protobuf::Message& reply, grpc::ByteBuffer& bytes) {
  const size_t size = reply.ByteSizeLong();
  if (size > std::numeric_limits<int>::max()) return absl::ResourceExhaustedError("the reply is larger than 2 GB");
  const grpc::Slice slice(size);
  reply.SerializeWithCachedSizesToArray(const_cast<uint8_t*>(slice.begin()));
  grpc::ByteBuffer(&slice, 1).Swap(&bytes);
  return absl::OkStatus();
}

// Sends `request_json` from where it lies. Protobuf would copy it, and check slowly that it is UTF-8.
absl::Status SerializeMoving(v1::AssembleContextResponse& reply, grpc::ByteBuffer& bytes) {
  if (reply.request_json().empty() || reply.request_json().size() > kLongestBorrowed)
    return SerializeCopying(reply, bytes);
  std::string* const body = reply.release_request_json();
  const grpc::Slice tail(
      body->data(), body->size(), [](void* owned) { delete static_cast<std::string*>(owned); }, body);
  std::string head = reply.SerializeAsString();
  std::array<uint8_t, 10> opening;  // The field's tag and its length.
  using Output = google::protobuf::io::CodedOutputStream;
  uint8_t* end = Output::WriteTagToArray(
      (v1::AssembleContextResponse::kRequestJsonFieldNumber << kTypeBits) | kLengthFirst, opening.data());
  head.append(opening.data(), Output::WriteVarint32ToArray(body->size(), end));
  const std::array<grpc::Slice, 2> slices = {grpc::Slice(head), tail};
  grpc::ByteBuffer(slices.data(), slices.size()).Swap(&bytes);
  return absl::OkStatus();
}

}  // namespace

absl::Status ParseRequest(const grpc::ByteBuffer& bytes, google::protobuf::Message& request) {
  grpc::Slice whole;
  const bool read = bytes.TrySingleSlice(&whole).ok() || bytes.DumpToSingleSlice(&whole).ok();
  const int size = static_cast<int>(whole.size());
  google::protobuf::io::CodedInputStream input(whole.begin(), size);
  int left = kMostFields;
  if (read && (size <= kMostFields || CountFields(input, *request.GetDescriptor(), left)) &&
      request.ParseFromArray(whole.begin(), size))
    return absl::OkStatus();
  if (left < 0) return Invalid("the request has more than ", Grouped(kMostFields), " fields");
  return Invalid("the request is not a ", request.GetTypeName(), ", or a string in it is not UTF-8");
}

absl::Status SerializeReply(google::protobuf::Message& reply, grpc::ByteBuffer& bytes) {
  auto* assembly = dynamic_cast<v1::AssembleContextResponse*>(&reply);
  return assembly != nullptr ? SerializeMoving(*assembly, bytes) : SerializeCopying(reply, bytes);
}

}  // namespace contextd
