#pragma once

#include "base/json.h"

// Gemini's API writes camelCase. Its Python SDK dumps snake_case, with a null for every field that is not set.
namespace contextd {

std::string CamelCase(absl::string_view name);

// The member of that name in either case.
const Json& Member(const Json& object, absl::string_view camel_case);

// Without nulls. What the caller or the model named, such as arguments and schemas, stays as it is.
Json InCamelCase(const Json& json);

}  // namespace contextd
