#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "contextd/v1/assemble.pb.h"
#include "contextd/v1/session.pb.h"
#include "service/formats/model.h"
#include "service/formats/params.h"

// Reads and writes every provider's format. FORMAT_UNSPECIFIED is OpenAI chat here.
namespace contextd {

// INVALID_ARGUMENT for a number that is not a format.
absl::Status CheckFormat(v1::Format format, absl::string_view field);

// One message that was read. A format may spell it as several items, or several of them as one.
struct Received {
  v1::Message message;
  // The items that it came as, less what belongs to other messages.
  std::vector<Json> original;
  // The position of the first among all items.
  size_t index = 0;
};

struct Delivery {
  std::vector<Received> messages;
  // Of the last whole response, or null.
  Json usage;
  // The longest lifetime that a cache marker names, or 0.
  int cache_seconds = 0;
};

// Reads a message, a whole response or request body, or an array of those, as the SDKs dump them. An error starts with
// the path inside `json`, such as "[0].content[1].text: ".
absl::StatusOr<Delivery> ReadMessages(const Json& json, v1::Format format);

// The items that spell one message. What only another format can spell is left out.
std::vector<Json> WriteMessage(const v1::Message& message, v1::Format format);

// A message's share of a request, when it has no cache mark: JSON values with commas between them. Keeping this spares
// a warm call from writing the whole history again.
std::string Serialize(const v1::Message& message, const Model& model);

struct Prompt {
  // Whether what Serialize gave for that message is at hand, and no mark changes it.
  bool IsSerialized(size_t at) const;
  // That text, as a raw value.
  std::optional<Json> Serialized(size_t at) const;
  // The same for as many messages from `at` on as are serialized, in one value. Moves `at` to the last of them.
  std::optional<Json> SerializedRun(size_t& at) const;

  // Already in a shape that providers accept. A result has its tool's name.
  std::vector<const v1::Message*> messages;
  // For each message, or for none. Any may be empty.
  std::vector<absl::string_view> serialized;
  std::vector<const v1::Tool*> tools;
  // These follow, marked for the provider to search, with its search tool.
  std::vector<const v1::Tool*> deferred_tools;
  // The tools are there only because the provider wants some.
  bool forbids_calls = false;
  // They are the whole catalogue.
  bool all_tools = false;
  int output_tokens = 0;
  // What the reply must follow, or a null value.
  Json schema;
  // The provider is to cache up to the end of each of these messages.
  std::set<size_t> marks;
  // And up to the end of the system message's first part.
  bool marks_shared = false;
};

// The request body, in the model's format.
absl::StatusOr<std::string> WriteRequest(const Prompt& prompt, const Model& model, const Params& params);

}  // namespace contextd
