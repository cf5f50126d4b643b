#include "service/formats/dialects/gemini_spelling.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"

namespace contextd {
namespace {

constexpr auto kFreeForm =
    std::to_array<absl::string_view>({"args", "response", "partMetadata", "labels", "parameters",
                                      "parametersJsonSchema", "responseSchema", "responseJsonSchema"});

}  // namespace

std::string CamelCase(absl::string_view name) {
  std::string camel;
  for (size_t at = 0; at < name.size(); ++at)
    camel += name[at] == '_' && at + 1 < name.size() ? absl::ascii_toupper(name[++at]) : name[at];
  return camel;
}

const Json& Member(const Json& object, absl::string_view camel_case) {
  const auto found = std::ranges::find_if(
      object.items, [&](const Json& member) { return !member.is_null() && CamelCase(member.key) == camel_case; });
  return found == object.items.end() ? object[camel_case] : *found;
}

Json InCamelCase(const Json& json) {
  Json copy = {.type = json.type, .text = json.text};
  for (const Json& item : json.items) {
    if (item.is_null() && json.is_object()) continue;
    const std::string key = CamelCase(item.key);
    copy.Add(key, std::ranges::count(kFreeForm, key) > 0 ? item : InCamelCase(item));
  }
  return copy;
}

}  // namespace contextd
