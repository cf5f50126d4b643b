#pragma once

#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace contextd {

// An agent compacts its history when the usage that it is told nears the window, so it must be told the size of its own
// request. This adds the tokens that were not sent to a reply's usage, as cached ones. Every other event keeps its
// bytes.
class RestatedReply {
 public:
  explicit RestatedReply(int unsent_tokens) : unsent_tokens_(unsent_tokens) {}

  // Each returns the bytes for the client. A reply that is one JSON value is held to its end.
  std::string Feed(absl::string_view bytes);
  std::string Finish();

  // The input tokens that the provider reported, once they have passed.
  std::optional<int> billed() const { return billed_; }

 private:
  std::string Restated(absl::string_view json);
  std::string RestatedLine(absl::string_view line);

  int unsent_tokens_;
  std::optional<int> billed_;
  std::optional<bool> is_json_;
  std::string held_;
};

}  // namespace contextd
