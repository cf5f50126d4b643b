#pragma once

#include <optional>
#include <string>

#include "base/json.h"
#include "contextd/v1/message.pb.h"
#include "re2/re2.h"

namespace contextd {

// Finds a phrase as a reader would. Case, spacing, JSON's punctuation and a listing's line numbers make no difference.
class Phrase {
 public:
  explicit Phrase(absl::string_view phrase);

  // The first match with the text around it. A text that is JSON is searched by its values too.
  std::optional<std::string> Find(absl::string_view text) const;
  std::optional<std::string> Find(const v1::Message& message) const;

  // The dotted path of the innermost member that holds it, or "".
  std::string PathIn(const Json& json) const;

 private:
  const RE2 pattern_;
  // For a phrase that is one member of an object: that member in a table, where its key is in the heading.
  const RE2 in_table_;
};

}  // namespace contextd
