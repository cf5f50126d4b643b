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
  v1::Message& message = messages.emplace_back().message;
  message.set_role(v1::ROLE_SYSTEM);
  SetOpaque(item.is_object() ? item : Wrapped("content", item), format, *message.add_parts()->mutable_opaque());
  return absl::OkStatus();
}

absl::StatusOr<Delivery> Unwrap(const Json& json, v1::Format format) {
  Delivery delivery{.format = format};
  for (const Json& value : json.values()) {
    const absl::Status status = DialectOf(format).Unwrap(value, delivery);
    if (!status.ok()) return Invalid("[", delivery.items.size(), "]", status.message());
  }
  for (const Json* item : delivery.items)
    delivery.cache_seconds = std::max(delivery.cache_seconds, MarkedLifetime(*item));
  return delivery;
}

absl::Status ReadItems(size_t first, size_t end, bool careful, Delivery& delivery) {
  std::vector<Received>& messages = delivery.messages;
  for (size_t index = first; index < end; ++index) {
    const size_t before = messages.size();
    if (const absl::Status status = ReadItem(*delivery.items[index], delivery.format, careful, messages); !status.ok())
      return Invalid("[", index, "]", status.message());
    for (size_t at = before; at < messages.size(); ++at) messages[at].index = index;
  }
  return absl::OkStatus();
}

}  // namespace

std::string Delivery::Original(const Received& received) const {
  const Json& first = *items[received.index];
  if (received.items == 1 && received.blocks.empty()) return first.Dump();
  Json all = Json::Array();
  const Json& content = first[format == v1::FORMAT_GEMINI ? "parts" : "content"];
  for (const size_t block : received.blocks) all.items.push_back(content.items[block]);
  if (!all.items.empty()) return Strings({{"role", "user"}}).Add(content.key, std::move(all)).Dump();
  for (const Json* item : absl::MakeConstSpan(items).subspan(received.index, received.items))
    all.items.push_back(*item);
  return all.Dump();
}

absl::Status CheckFormat(v1::Format format, absl::string_view field) {
  return v1::Format_IsValid(format) ? absl::OkStatus() : Invalid(field, ": ", format, " is not a format");
}

absl::StatusOr<Delivery> ReadMessages(const Json& json, v1::Format format) {
  ASSIGN_OR_RETURN(Delivery delivery, Unwrap(json, format));
  RETURN_IF_ERROR(ReadItems(0, delivery.items.size(), /*careful=*/false, delivery));
  return delivery;
}

absl::StatusOr<Delivery> ReadAnyMessages(const Json& body, v1::Format format, std::vector<Received> known) {
  ASSIGN_OR_RETURN(Delivery delivery, Unwrap(body, format));
  for (const Json*& item : delivery.items) {
    if ((*item)["tools"].is_null()) continue;
    auto harmless = std::make_unique<Json>(*item);
    WithholdCredentials(*harmless->Find("tools"));
    item = delivery.made.emplace_back(std::move(harmless)).get();
  }
  const size_t end = delivery.items.size();
  const size_t in_conversation = body[ConversationName(format)].items.size();
  if (end < in_conversation) known.clear();
  // A system prompt outside the conversation is an item before it.
  size_t first = known.empty() ? 0 : end - in_conversation;
  RETURN_IF_ERROR(ReadItems(0, first, /*careful=*/true, delivery));
  for (Received& received : known) received.index += first;
  if (!known.empty()) first = known.back().index + 1;
  known.insert(known.begin(), std::make_move_iterator(delivery.messages.begin()),
               std::make_move_iterator(delivery.messages.end()));
  delivery.messages = std::move(known);
  const size_t sure = delivery.messages.size();
  delivery.messages.reserve(end);
  if (ReadItems(first, end, /*careful=*/false, delivery).ok()) return delivery;
  delivery.messages.resize(sure);
  RETURN_IF_ERROR(ReadItems(first, end, /*careful=*/true, delivery));
  return delivery;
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
  for (const std::string& value : serialized[at]) values.push_back(Json::Lent(value));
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
