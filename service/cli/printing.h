#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace google::protobuf {
class Message;
}

// Replies, for people and for scripts.
namespace contextd {

// With the fields' own names, and those at their defaults too.
absl::StatusOr<std::string> ToJson(const google::protobuf::Message& message);

// On one line, and without the control characters by which stored text could drive a terminal.
std::string Printable(absl::string_view text);

// The same with its lines and their indentation.
std::string PrintableLines(std::string text);

// Aligned on the left, with each cell made printable.
std::string Table(const std::vector<std::vector<std::string>>& rows);

}  // namespace contextd
