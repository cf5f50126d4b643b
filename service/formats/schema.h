#pragma once

#include "absl/status/statusor.h"
#include "base/json.h"

namespace contextd {

// Reads the JSON Schema of an object. An error names the keyword at fault: "properties.city.type: …".
absl::StatusOr<Json> ReadSchema(absl::string_view text);

// Whether every object in it is closed and requires all of its properties, as a provider's strict mode demands.
bool IsStrict(const Json& schema);

// Puts each definition in place of the references to it. One that refers to itself becomes a plain object there.
absl::StatusOr<Json> WithoutReferences(const Json& schema);

// Rewrites Gemini's own kind of schema, with its "STRING" and "nullable", as JSON Schema.
void FromGeminiSchema(Json& schema);

// A closed object that requires each of `properties`.
Json ObjectSchema(Json properties);

}  // namespace contextd
