#pragma once

#include <vector>

#include "absl/strings/string_view.h"
#include "base/json.h"
#include "contextd/v1/message.pb.h"

namespace contextd {

// Where one message is in a client's body.
struct ClientMessage {
  // As it was read. It is borrowed.
  const v1::Message* message = nullptr;
  // A reply may be several items, and an item may be several results with a user's message after them.
  size_t item = 0;
  size_t items = 1;
  // How many messages of that item come before it.
  size_t before = 0;
};

// A request as a proxy's client wrote it. What goes out is these bytes, with edits.
struct ClientRequest {
  // The items of its conversation. OpenAI Responses may have one string in their place.
  absl::Span<const Json> items() const { return json[conversation].values(); }
  // The message of that number, or null.
  const ClientMessage* At(int64_t sequence) const;
  // Whether it has a message between those two. It may have dropped some that the log has.
  bool HasBetween(int64_t first, int64_t last) const;
  // Where the client's copy of a stored message is, or null if it has none.
  const ClientMessage* Find(const v1::Message& stored) const;

  absl::string_view text;
  // Parsed from `text`.
  Json json;
  // The name of the member that has the conversation.
  absl::string_view conversation;
  // It says somewhere where the provider is to cache.
  bool has_markers = false;
  // All but the system messages that open it.
  std::vector<ClientMessage> messages;
  // The number in the log of each. A client that trims its history starts past 1.
  std::vector<int64_t> sequences;
  // The log has calls to built-in tools that were kept from the client, so its copy of a reply may differ.
  bool lacks_rounds = false;
};

}  // namespace contextd
