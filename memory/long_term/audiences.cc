#include "memory/long_term/audiences.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"

namespace contextd {

Audiences::Audiences(absl::string_view list) {
  for (const absl::string_view name : absl::StrSplit(list, ',', absl::SkipWhitespace()))
    names_.insert(absl::AsciiStrToLower(absl::StripAsciiWhitespace(name)));
  if (names_.empty()) names_.insert(kEverybody);
}

bool Audiences::AreIn(absl::string_view key) {
  return absl::EqualsIgnoreCase(key, "audience") || absl::EqualsIgnoreCase(key, "audiences");
}

Audiences Audiences::Of(const storage::Memory& chunk) {
  std::string list;
  for (const auto& [key, value] : chunk.metadata()) {
    if (AreIn(key)) list += value + ",";
  }
  return Audiences(list);
}

bool Audiences::Overlaps(const Audiences& others) const {
  return std::ranges::any_of(names_, [&](const std::string& name) { return others.names_.contains(name); });
}

}  // namespace contextd
