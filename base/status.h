#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

#define RETURN_IF_ERROR(expression) \
  if (absl::Status failure = (expression); !failure.ok()) return failure

#define CONTEXTD_JOIN_INNER(a, b) a##b
#define CONTEXTD_JOIN(a, b) CONTEXTD_JOIN_INNER(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define CONTEXTD_ASSIGN_OR_RETURN(result, target, expression) \
  auto result = (expression);                                 \
  if (!result.ok()) return std::move(result).status();        \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define ASSIGN_OR_RETURN(target, expression) \
  CONTEXTD_ASSIGN_OR_RETURN(CONTEXTD_JOIN(result_, __LINE__), target, expression)

namespace contextd {

template <typename... Pieces>
absl::Status Invalid(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

// Says where an error was found: "turn.messages_json: …".
inline absl::Status Within(absl::string_view place, const absl::Status& status) {
  return status.ok() ? status : absl::Status(status.code(), absl::StrCat(place, ": ", status.message()));
}

template <typename T>
absl::StatusOr<T> Within(absl::string_view place, absl::StatusOr<T> result) {
  if (!result.ok()) return Within(place, result.status());
  return result;
}

// 9120 as "9,120".
inline std::string Grouped(int64_t number) {
  std::string text = absl::StrCat(number);
  for (int64_t at = std::ssize(text) - 3; at > (number < 0 ? 1 : 0); at -= 3) text.insert(at, 1, ',');
  return text;
}

}  // namespace contextd
