#include "retrieval/tool_router.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/json.h"
#include "retrieval/meaning/tools.h"

namespace contextd {
namespace {

// Appends what a schema says about its subject, and none of JSON Schema's own vocabulary.
void AppendProse(const Json& schema, std::string& text) {
  absl::StrAppend(&text, " ", schema["description"].text);
  for (const Json& value : schema["enum"].items) absl::StrAppend(&text, " ", value.text);
  for (const Json& property : schema["properties"].items) {
    absl::StrAppend(&text, " ", SplitHumps(property.key));
    AppendProse(property, text);
  }
  if (schema["items"].is_object()) AppendProse(schema["items"], text);
}

}  // namespace

std::shared_ptr<TextIndex> IndexTools(const std::vector<v1::Tool>& tools) {
  std::vector<TextIndex::Item> items;
  for (const v1::Tool& tool : tools) {
    const std::string name = SplitHumps(tool.name());
    std::string text = absl::StrCat(name, " ", name, " ", tool.description());  // The name counts double.
    AppendProse(Json::Parse(tool.parameters_json()).value_or(Json{}), text);
    items.push_back({std::move(text), absl::StrCat(absl::StrReplaceAll(name, {{"_", " "}}), ": ", tool.description())});
  }
  return std::make_shared<TextIndex>(std::move(items));
}

}  // namespace contextd
