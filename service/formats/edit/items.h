#pragma once

#include <vector>

#include "base/json.h"
#include "contextd/v1/message.pb.h"

namespace contextd {

// Small changes to the items of a client's conversation, in any format. Each leaves every other member as it is.

// Changes what differs between `was`, which was read from `items`, and `now`: its text, its attachments, which can
// only go, and its calls' arguments. Of an item with several messages, `items` must have only this one's blocks.
void ChangeMessage(const v1::Message& was, const v1::Message& now, v1::Format format, std::vector<Json>& items);

// Removes an item's reasoning, and says whether it had any. An item that is left with nothing becomes null.
bool RemoveReasoning(Json& item);

// Of an item that holds results: a copy with only the one at that position or, past the last, with its other blocks.
Json ShareOf(const Json& item, size_t position);

// An object that holds a role's blocks, which a content in Gemini's format does too. Its role is "user" if it has none.
absl::string_view RoleOfItem(const Json& item);

// Moves the blocks of `from` to the front or the back of `into`, whose other members stay. In OpenAI chat, two strings
// stay one, since some servers take nothing else.
enum class Side : uint8_t { kFront, kBack };
void JoinItems(Json from, Side side, v1::Format format, Json& into);
// Puts two shares of one item together again, with its blocks in the client's order.
void JoinShares(Json from, v1::Format format, Json& into);

// The first cache marker at any depth, or null.
const Json* FindMarker(const Json& json);

// Gives the last block that can take one this marker, which has its name as its key.
void PutMarker(const Json& marker, v1::Format format, Json& item);

}  // namespace contextd
