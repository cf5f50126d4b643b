#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "base/json.h"
#include "contextd/v1/session.pb.h"

namespace contextd {

// One recorded conversation, whatever it was saved as.
struct Transcript {
  // Reads a message, a response, a request body, or an array of those. An error starts with the path inside `json`.
  absl::Status Add(const Json& json, v1::Format spelling, std::optional<absl::Time> time = std::nullopt);
  // Takes a provider's usage object, if that is what it is.
  void AddBill(const Json& usage);
  // Drops the results whose calls are not in it, as when a log starts or resumes in the middle of a tool loop.
  void DropOrphanResults();

  // Its file, and its number if the file has several.
  std::string name;
  // With their times, where the file has them.
  std::vector<v1::Message> messages;
  // Strings that its last request must hold.
  std::vector<std::string> must_survive;
  std::string tools_json;
  std::string model;
  // What its requests were sent in.
  v1::Format format = v1::FORMAT_OPENAI_CHAT;
  // What the provider billed for each call, where the file has that.
  std::vector<v1::Usage> bills;
  // The calls in the file that are not part of it, since they were taken back or are a sub-agent's.
  int calls_left_out = 0;
};

// For RFC 3339 text, or a number of seconds since 1970.
std::optional<absl::Time> TimeOf(const Json& value);

}  // namespace contextd
