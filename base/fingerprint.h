#pragma once

#include <cstdint>

#include "absl/strings/string_view.h"

namespace google::protobuf {
class MessageLite;
}

namespace contextd {

// A hash that is the same in every process and release, so it may be stored. Chain values through `seed`.
uint64_t Fingerprint(absl::string_view bytes, uint64_t seed = 0);
uint64_t Fingerprint(const google::protobuf::MessageLite& message, uint64_t seed = 0);

// A random number that is never 0, and in practice never the same twice.
int64_t RandomStamp();

}  // namespace contextd
