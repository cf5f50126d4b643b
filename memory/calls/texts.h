#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"
#include "base/json.h"
#include "contextd/v1/message.pb.h"

// The texts of a message, as any provider's body may hold them. Stored calls name them by their fingerprints, so a
// later release may add to them, but must neither drop one nor spell it otherwise.
namespace contextd {

using TextVisitor = absl::FunctionRef<void(absl::string_view)>;

// Each string and number in `json`.
void ForEachValue(const Json& json, TextVisitor visit);

// Gemini alone sends the values of a JSON result as JSON, and not inside one string.
enum class Results : uint8_t { kWhole, kAlsoByValue };

void ForEachText(const v1::Message& message, Results results, TextVisitor visit);

// As a JSON string spells it, without the quotes.
std::string Escaped(absl::string_view text);

}  // namespace contextd
