#include "base/fingerprint.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/message_lite.h>
#include <xxhash.h>
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>  // The same hashes, by the widest instructions that the processor has.
#endif

#include <limits>
#include <string>

#include "absl/random/random.h"

namespace contextd {

uint64_t Fingerprint(absl::string_view bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

uint64_t Fingerprint(const google::protobuf::MessageLite& message, uint64_t seed) {
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream sink(&bytes);
    google::protobuf::io::CodedOutputStream stream(&sink);
    stream.SetSerializationDeterministic(true);
    message.SerializeToCodedStream(&stream);
  }
  return Fingerprint(bytes, seed);
}

int64_t RandomStamp() {
  thread_local absl::BitGen random;
  return absl::Uniform<int64_t>(random, 1, std::numeric_limits<int64_t>::max());
}

}  // namespace contextd
