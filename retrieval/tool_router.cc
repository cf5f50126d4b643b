#include "retrieval/tool_router.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "retrieval/text/json.h"

namespace contextd {
namespace {

// "getWeather" as "get Weather".
std::string SplitHumps(absl::string_view name) {
  std::string words;
  for (const char letter : name) {
    if (absl::ascii_isupper(letter) && !words.empty() && absl::ascii_islower(words.back())) words += ' ';
    words += letter;
  }
  return words;
}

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

ToolRouter::ToolRouter(const std::vector<v1::Tool>& tools) {
  int64_t id = 0;
  for (const v1::Tool& tool : tools) {
    const std::string name = SplitHumps(tool.name());
    std::string text = absl::StrCat(name, " ", name, " ", tool.description());  // The name counts double.
    AppendProse(Json::Parse(tool.parameters_json()).value_or(Json{}), text);
    index_.Add(id++, Terms(text));
  }
}

std::vector<Scored> ToolRouter::Rank(absl::string_view request, Eligible eligible) const {
  std::vector<Scored> ranked;
  for (const auto& [id, match] : index_.Search(Question{std::string(request)}.Terms())) {
    if (eligible(id)) ranked.push_back({id, match.score});
  }
  KeepBest(ranked, ranked.size());
  return ranked;
}

}  // namespace contextd
