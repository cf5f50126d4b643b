#pragma once

#include <optional>
#include <string>

#include "service/formats/streams/collector.h"
#include "service/formats/streams/events.h"

namespace contextd {

// A stream takes some 300 bytes for each token.
inline constexpr size_t kLargestReply = 64 << 20;

// Whether a reply that starts so is JSON rather than events, since some servers name no content type. Unset for blanks.
std::optional<bool> OpensJson(absl::string_view bytes);

// Collects a provider's reply from the bytes that pass by, whether they are events or one JSON value.
class ReplyReader {
 public:
  struct Reply {
    // Null if none began, or if it was too large to keep.
    Json response;
    bool complete = false;
  };

  explicit ReplyReader(v1::Format format) : collector_(format) {}

  void Feed(absl::string_view bytes);
  // See Collector.
  bool has_begun() const { return is_json_.value_or(false) || collector_.has_begun(); }
  Reply Finish() &&;

 private:
  Collector collector_;
  EventParser events_;
  std::optional<bool> is_json_;
  std::string json_;
  size_t bytes_ = 0;
};

}  // namespace contextd
