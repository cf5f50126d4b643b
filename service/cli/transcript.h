#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "retrieval/text/json.h"

namespace contextd {

// One recorded conversation in OpenAI chat messages.
struct Transcript {
  std::vector<Json> messages;
  std::string tools_json;
  std::string model;
};

// Reads an array of messages, a request body, or JSON Lines. Lines that are messages make one conversation; a line that
// is an array or a body is a conversation of its own.
absl::StatusOr<std::vector<Transcript>> ReadTranscripts(const std::filesystem::path& file);

}  // namespace contextd
