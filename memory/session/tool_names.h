#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "contextd/v1/message.pb.h"

namespace contextd {

inline constexpr size_t kLongestName = 64;
inline constexpr size_t kLongestCallId = 40;

// Whether every provider accepts `text` as a name or a call id of at most `longest` bytes.
bool IsPortable(absl::string_view text, size_t longest);

// The name that a tool goes under: its own if the format allows that, or else a legal one that ends in a hash of it.
std::string SentName(const std::string& name, v1::Format format);

}  // namespace contextd
