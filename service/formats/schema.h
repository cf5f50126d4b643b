#pragma once

#include "absl/status/statusor.h"
#include "base/json.h"

namespace contextd {

// Reads the JSON Schema of an object. An error names the keyword at fault: "properties.city.type: …".
absl::StatusOr<Json> ReadSchema(absl::string_view text);

// Null if it is not an object in `root`.
const Json* ResolveReference(absl::string_view reference, const Json& root);

// The schemas directly inside one.
std::vector<Json*> SchemasIn(Json& schema);

// Puts each definition in place of the references to it. One that refers to itself becomes a plain object there.
absl::StatusOr<Json> WithoutReferences(const Json& schema);

// Rewrites Gemini's own kind of schema, with its "STRING" and "nullable", as JSON Schema.
void FromGeminiSchema(Json& schema);

// A closed object that requires each of `properties`.
Json ObjectSchema(Json properties);

}  // namespace contextd
