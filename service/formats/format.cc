#include "service/formats/format.h"

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "service/formats/dialects/dialect.h"

namespace contextd {
namespace {

const Dialect& DialectOf(v1::Format format) {
  if (format == v1::FORMAT_OPENAI_RESPONSES) return OpenAiResponses();
  if (format == v1::FORMAT_ANTHROPIC) return Anthropic();
  return format == v1::FORMAT_GEMINI ? Gemini() : OpenAiChat();
}

// The caller's members win, but an object that both have keeps what only we set.
void Merge(const Json& params, Json& body) {
  for (const Json& param : params.items) {
    const auto ours = std::ranges::find(body.items, param.key, &Json::key);
    if (ours == body.items.end()) {
      body.items.push_back(param);
    } else if (ours->is_object() && param.is_object()) {
      Merge(param, *ours);
    } else if (ours->is_array() && param.is_array()) {
      ours->items.insert(ours->items.end(), param.items.begin(), param.items.end());
    } else {
      *ours = param;
    }
  }
}

int MarkedLifetime(const Json& item) {
  int seconds = LifetimeOf(item["cache_control"]);
  for (const Json& block : item["content"].items) seconds = std::max(seconds, MarkedLifetime(block));
  return seconds;
}

}  // namespace

absl::Status CheckFormat(v1::Format format, absl::string_view field) {
  return v1::Format_IsValid(format) ? absl::OkStatus() : Invalid(field, ": ", format, " is not a format");
}

absl::StatusOr<Delivery> ReadMessages(const Json& json, v1::Format format) {
  const Dialect& dialect = DialectOf(format);
  Delivery delivery;
  size_t index = 0;
  const auto read = [&](const Json& item) -> absl::Status {
    if (!item.is_object()) return Invalid(": must be an object, as the provider spells a message");
    const size_t before = delivery.messages.size();
    RETURN_IF_ERROR(dialect.Read(item, delivery.messages));
    for (size_t at = before; at < delivery.messages.size(); ++at) delivery.messages[at].index = index;
    ++index;
    delivery.cache_seconds = std::max(delivery.cache_seconds, MarkedLifetime(item));
    return absl::OkStatus();
  };
  for (const Json& value : json.is_array() ? absl::MakeConstSpan(json.items) : absl::MakeConstSpan(&json, 1)) {
    const absl::Status status = dialect.Unwrap(value, read, delivery.usage);
    if (!status.ok()) return Invalid("[", index, "]", status.message());
  }
  return delivery;
}

std::vector<Json> WriteMessage(const v1::Message& message, v1::Format format) {
  return DialectOf(format).Write(message);
}

std::string Serialize(const v1::Message& message, const Model& model) {
  const std::string array = DialectOf(model.format).Serialize(message, model).Dump();
  return array.substr(1, array.size() - 2);
}

bool Prompt::IsSerialized(size_t at) const {
  return at < serialized.size() && !serialized[at].empty() && !marks.contains(at) && !(at == 0 && marks_shared);
}

std::optional<Json> Prompt::Serialized(size_t at) const {
  return IsSerialized(at) ? std::optional(Json::Raw(serialized[at])) : std::nullopt;
}

std::optional<Json> Prompt::SerializedRun(size_t& at) const {
  if (!IsSerialized(at)) return std::nullopt;
  const size_t first = at;
  while (IsSerialized(at + 1)) ++at;
  return Json{.type = Json::Type::kRaw, .text = absl::StrJoin(&serialized[first], &serialized[at] + 1, ",")};
}

absl::StatusOr<std::string> WriteRequest(const Prompt& prompt, const Model& model, const Params& params) {
  ASSIGN_OR_RETURN(Json body, DialectOf(model.format).Request(prompt, model, params));
  Json added = params.json;
  if (((prompt.tools.empty() && prompt.deferred_tools.empty()) || prompt.forbids_calls) && added["tools"].is_null()) {
    for (const char* needs_tools : {"tool_choice", "parallel_tool_calls"}) added.Remove(needs_tools);
    if (!added["toolConfig"]["functionCallingConfig"].is_null()) added.Remove("toolConfig");
  }
  Merge(added, body);
  if (prompt.all_tools && !params.client_tools.is_null()) body.Set("tools", params.client_tools);
  return body.Dump();
}

}  // namespace contextd
