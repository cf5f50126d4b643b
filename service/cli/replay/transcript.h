#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/json.h"

namespace contextd {

// One recorded conversation in OpenAI chat messages.
struct Transcript {
  // Its file, and its number if the file has several.
  std::string name;
  std::vector<Json> messages;
  // Strings that its last request must hold.
  std::vector<std::string> must_survive;
  std::string tools_json;
  std::string model;
};

// Reads an array of messages, a request body, or JSON Lines. Lines that are messages make one conversation; a line that
// is an array or a body is a conversation of its own. A folder stands for its .json and .jsonl files.
absl::StatusOr<std::vector<Transcript>> ReadTranscripts(const std::vector<std::string>& paths);

}  // namespace contextd
