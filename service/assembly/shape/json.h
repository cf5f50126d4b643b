#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "service/assembly/shape/text.h"

namespace contextd {

// Valid JSON within the limit: arrays keep the rows most worth keeping whole, with "…" for each gap, and end on a count
// of the others, and small members outlast large ones. A limit too small for a marker gives the marker alone.
std::string ShortenJson(const Json& json, const Shortening& to);

// False if it has members, and none on those paths.
bool HasAnyField(const Json& json, const std::vector<std::string>& paths);

// Only the members on the dotted `paths`, and a marker. Nothing if that is all of it or, as with an error object, none.
std::optional<Json> KeepFields(const Json& json, const std::vector<std::string>& paths, int64_t sequence);

// A call's arguments, with each bulky value cut down to a marker. Every value that is left keeps its JSON type.
std::string MaskArguments(const std::string& arguments, int64_t sequence, const TokenCounter& counter);

}  // namespace contextd
