#include "service/formats/format.h"

#include "base/status.h"
#include "memory/session/credentials.h"
#include "service/formats/dialects/dialect.h"

namespace contextd {
namespace {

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

// With `careful`, each item is tried alone first, so that one which fails spoils no message before it.
absl::Status ReadItem(const Json& item, v1::Format format, bool careful, std::vector<Received>& messages) {
  std::vector<Received> trial;
  if (!careful || (item.is_object() && DialectOf(format).Read(item, trial).ok())) {
    return item.is_object() ? DialectOf(format).Read(item, messages)
                            : Invalid(": must be an object, as the provider spells a message");
  }
  v1::Message& message = messages.emplace_back(Received::Of(item)).message;
  message.set_role(v1::ROLE_SYSTEM);
  SetOpaque(item.is_object() ? item : Wrapped("content", item), format, *message.add_parts()->mutable_opaque());
  return absl::OkStatus();
}

using ItemReader = absl::FunctionRef<absl::Status(const Json& item, std::vector<Received>& messages)>;

absl::StatusOr<Delivery> ReadAll(const Json& json, v1::Format format, ItemReader read_item) {
  Delivery delivery;
  delivery.messages.reserve(json[ConversationName(format)].items.size() + 1);
  size_t& index = delivery.items;
  const auto read = [&](const Json& item) -> absl::Status {
    const size_t before = delivery.messages.size();
    RETURN_IF_ERROR(read_item(item, delivery.messages));
    for (size_t at = before; at < delivery.messages.size(); ++at) delivery.messages[at].index = index;
    ++index;
    delivery.cache_seconds = std::max(delivery.cache_seconds, MarkedLifetime(item));
    return absl::OkStatus();
  };
  for (const Json& value : json.values()) {
    const absl::Status status = DialectOf(format).Unwrap(value, read, delivery.usage);
    if (!status.ok()) return Invalid("[", index, "]", status.message());
  }
  return delivery;
}

}  // namespace

absl::Status CheckFormat(v1::Format format, absl::string_view field) {
  return v1::Format_IsValid(format) ? absl::OkStatus() : Invalid(field, ": ", format, " is not a format");
}

absl::StatusOr<Delivery> ReadMessages(const Json& json, v1::Format format) {
  return ReadAll(json, format, [&](const Json& item, std::vector<Received>& messages) {
    return ReadItem(item, format, /*careful=*/false, messages);
  });
}

absl::StatusOr<Delivery> ReadAnyMessages(const Json& body, v1::Format format) {
  bool careful = false;
  const auto read = [&](const Json& item, std::vector<Received>& messages) {
    if (item["tools"].is_null()) return ReadItem(item, format, careful, messages);
    Json harmless = item;
    WithholdCredentials(*harmless.Find("tools"));
    return ReadItem(harmless, format, careful, messages);
  };
  if (absl::StatusOr<Delivery> delivery = ReadAll(body, format, read); delivery.ok()) return delivery;
  careful = true;
  return ReadAll(body, format, read);
}

std::vector<Json> WriteMessage(const v1::Message& message, v1::Format format) {
  return DialectOf(format).Write(message);
}

std::vector<std::string> Serialize(const v1::Message& message, const Model& model) {
  const Json array = DialectOf(model.format).Serialize(message, model);
  std::vector<std::string> values(array.items.size());
  std::ranges::transform(array.items, values.begin(), &Json::Dump);
  return values;
}

bool Prompt::AddSerialized(size_t at, std::vector<Json>& values) const {
  if (at >= serialized.size() || serialized[at].empty() || marks.contains(at) || (at == 0 && marks_shared))
    return false;
  for (const std::string& value : serialized[at]) values.push_back(Json::Raw(value));
  return true;
}

absl::string_view ConversationName(v1::Format format) {
  return format == v1::FORMAT_GEMINI ? "contents" : format == v1::FORMAT_OPENAI_RESPONSES ? "input" : "messages";
}

absl::StatusOr<PiecedBody> WriteRequest(const Prompt& prompt, const Model& model, const Params& params) {
  ASSIGN_OR_RETURN(Json body, DialectOf(model.format).Request(prompt, model, params));
  Json added = params.json;
  if (((prompt.tools.empty() && prompt.deferred_tools.empty()) || prompt.forbids_calls) && added["tools"].is_null()) {
    for (const char* needs_tools : {"tool_choice", "parallel_tool_calls"}) added.Remove(needs_tools);
    if (!added["toolConfig"]["functionCallingConfig"].is_null()) added.Remove("toolConfig");
  }
  Merge(added, body);
  return PiecedBody::Of(body);
}

}  // namespace contextd
