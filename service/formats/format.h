#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "contextd/v1/assemble.pb.h"
#include "contextd/v1/session.pb.h"
#include "memory/session/pieces.h"
#include "service/formats/model.h"
#include "service/formats/params.h"

// Reads and writes every provider's format. FORMAT_UNSPECIFIED is OpenAI chat here.
namespace contextd {

// INVALID_ARGUMENT for a number that is not a format.
absl::Status CheckFormat(v1::Format format, absl::string_view field);

// One message that was read. A format may spell it as several items, or several of them as one.
struct Received {
  v1::Message message;
  // The position of its first item, and how many it has.
  size_t index = 0;
  size_t items = 1;
  // The positions of its own blocks, where that item holds results.
  std::vector<size_t> blocks;
};

// It borrows from the JSON that was read.
struct Delivery {
  void Add(const Json& item) { items.push_back(&item); }
  void Add(Json&& item) { Add(*made.emplace_back(std::make_unique<Json>(std::move(item)))); }
  // The item that a message came as, less what belongs to other messages, or an array of several.
  std::string Original(const Received& received) const;

  v1::Format format = v1::FORMAT_UNSPECIFIED;
  std::vector<Received> messages;
  std::vector<const Json*> items;
  std::vector<std::unique_ptr<const Json>> made;
  // Of the last whole response, or null.
  Json usage;
  // The longest lifetime that a cache marker names, or 0.
  int cache_seconds = 0;
};

// Reads a message, a whole response or request body, or an array of those, as the SDKs dump them. An error starts with
// the path inside `json`, such as "[0].content[1].text: ".
absl::StatusOr<Delivery> ReadMessages(const Json& json, v1::Format format);

// The same for a proxy's request or reply, which is taken to be valid. An item that cannot be read becomes a system
// message that holds it, and tools among the items lose their credentials. `known` are the messages of the first items
// of the conversation, if those have been read before. Their positions count from there, and the last is not a reply.
absl::StatusOr<Delivery> ReadAnyMessages(const Json& body, v1::Format format, std::vector<Received> known = {});

// The items that spell one message. What only another format can spell is left out.
std::vector<Json> WriteMessage(const v1::Message& message, v1::Format format);

// A message's share of a request, when it has no cache mark: its items, or its blocks. Keeping this spares a warm call
// from writing the whole history again.
std::vector<std::string> Serialize(const v1::Message& message, const Model& model);

struct Prompt {
  // Adds what Serialize gave for that message, as raw values. False unless that is at hand and no mark changes it.
  bool AddSerialized(size_t at, std::vector<Json>& values) const;

  // Already in a shape that providers accept. A result has its tool's name.
  std::vector<const v1::Message*> messages;
  // For each message, or for none. Any may be empty.
  std::vector<absl::Span<const std::string>> serialized;
  std::vector<const v1::Tool*> tools;
  // These follow, marked for the provider to search, with its search tool.
  std::vector<const v1::Tool*> deferred_tools;
  // The tools are there only because the provider wants some.
  bool forbids_calls = false;
  int output_tokens = 0;
  // What the reply must follow, or a null value.
  Json schema;
  // The provider is to cache up to the end of each of these messages.
  std::set<size_t> marks;
  // And up to the end of the system message's first part.
  bool marks_shared = false;
};

// The request body, in the model's format.
absl::StatusOr<PiecedBody> WriteRequest(const Prompt& prompt, const Model& model, const Params& params);

// The member of a body that has its conversation.
absl::string_view ConversationName(v1::Format format);

}  // namespace contextd
