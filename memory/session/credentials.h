#pragma once

#include "absl/strings/string_view.h"
#include "base/json.h"

namespace contextd {

// A body's settings and tools may hold credentials, such as an MCP server's token. They go to the provider, and are
// never stored.

// Whether a member of this name is a credential, or is made of them, as "headers" is.
bool HoldsCredentials(absl::string_view name);

// Replaces each credential in a setting or in a tool's definition, or every string if it is all `secret`. A URL loses
// its password and its query. False if there was none.
bool WithholdCredentials(Json& setting, bool secret = false);

}  // namespace contextd
