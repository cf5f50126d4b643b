#include "memory/calls/texts.h"

#include "memory/session/message.h"

namespace contextd {
namespace {

void ForEachValueIn(const std::string& json, TextVisitor visit) {
  if (!json.empty()) ForEachValue(Json::Parse(json).value_or(Json{}), visit);
}

void VisitJson(const std::string& json, TextVisitor visit) {
  if (!json.empty()) visit(json);
  ForEachValueIn(json, visit);
}

}  // namespace

void ForEachValue(const Json& json, TextVisitor visit) {
  if (json.is_string() || json.type == Json::Type::kNumber) visit(json.text);
  for (const Json& item : json.items) ForEachValue(item, visit);
}

void ForEachText(const v1::Message& message, Results results, TextVisitor visit) {
  for (const v1::Part& part : message.parts()) {
    if (part.has_text()) visit(part.text());
    if (part.has_reasoning()) visit(part.reasoning());
    if (part.has_image()) {
      const absl::string_view url = part.image().url();
      visit(url);
      if (const size_t comma = url.find(','); comma != absl::string_view::npos) visit(url.substr(comma + 1));
    }
    if (results == Results::kAlsoByValue && message.role() == v1::ROLE_TOOL) ForEachValueIn(part.text(), visit);
    VisitJson(part.opaque().json(), visit);
    VisitJson(part.extra().json(), visit);
  }
  if (message.parts_size() > 1) visit(TextOf(message));
  for (const v1::ToolCall& call : message.tool_calls()) {
    VisitJson(call.arguments_json(), visit);
    VisitJson(call.extra().json(), visit);
  }
  VisitJson(message.extra().json(), visit);
}

std::string Escaped(absl::string_view text) {
  std::string quoted = Quoted(text);
  quoted.pop_back();
  quoted.erase(0, 1);
  return quoted;
}

}  // namespace contextd
