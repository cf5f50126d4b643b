#pragma once

#include "service/formats/dialects/dialect.h"

// The items of OpenAI Responses that a backend must answer, and its answers. A call's arguments and a result's text
// have what the item asks for or reports, so that every kind folds alike. Its extra has the rest.
namespace contextd {

bool IsCallItem(const Json& item);
absl::Status ReadCallItem(const Json& item, v1::ToolCall& call);
Json WriteCallItem(const v1::ToolCall& call);

bool IsResultItem(const Json& item);
// Whether its `output` is a string or content parts. Those are left to the caller.
bool HoldsContent(absl::string_view result_type);
absl::Status ReadResultItem(const Json& item, v1::Message& result);
// `content` is the result's parts, as this format writes them.
Json WriteResultItem(const v1::Message& result, Json content);

}  // namespace contextd
