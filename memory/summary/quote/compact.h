#pragma once

#include <string>

#include "base/json.h"
#include "memory/session/quotable.h"

// JSON as the record writes it: {id: A1, seats: [(row, seat): (4, C), (4, D)]}. It has quotation marks only where they
// are needed, and like objects share one list of keys. "…" marks whatever is cut.

namespace contextd {

// Replaces the value of every credential in it, at any depth.
void WithholdCredentials(CredentialFilter& credentials, Json& json);

// The start of the first line of `text`, cut between words if it has any.
std::string FirstWords(absl::string_view text, size_t bytes);

// In about `bytes` at most.
std::string Compact(const Json& json, size_t bytes);

// "key: value", likewise.
std::string CompactMember(absl::string_view key, const Json& value, size_t bytes);

inline bool IsScalar(const Json& json) { return !json.is_array() && !json.is_object(); }

}  // namespace contextd
