#include "service/engine/proxy/client_body.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "base/status.h"
#include "service/engine/read_turn.h"
#include "service/formats/blocks.h"
#include "service/formats/dialects/dialect.h"
#include "service/formats/dialects/gemini_spelling.h"
#include "service/formats/edit/items.h"
#include "service/formats/format.h"
#include "service/formats/tools.h"

namespace contextd {
namespace {

// Anthropic's, where a compaction names none.
constexpr int kUsualTrigger = 150'000;
// Another maker's tokenizer may need only this share of the tokens that its stand-in does. Claude's needs no fewer.
constexpr double kFewestTokens = 0.8;

bool IsTalk(const std::string& key, v1::Format format) {
  if (key == ConversationName(format)) return true;
  if (format == v1::FORMAT_GEMINI) return CamelCase(key) == "systemInstruction";
  return key == (format == v1::FORMAT_ANTHROPIC ? "system" : "instructions");
}

// Returns the provider's own tools. A function without a name of its own is left among them.
Json SplitTools(const Json& tools, ClientBody& body) {
  Json hosted = Json::Array();
  absl::flat_hash_set<std::string> names;
  const auto add = [&](Json function) {
    const std::string name = NameOfTool(function);
    function.Remove("cache_control");
    (!name.empty() && names.insert(name).second ? body.functions : hosted).items.push_back(std::move(function));
  };
  for (const Json& tool : tools.values()) {
    const Json& declarations = Member(tool, "functionDeclarations");
    if (tool["type"].text == "function" || !tool["input_schema"].is_null() || tool["function"].is_object()) {
      add(tool);
      continue;
    }
    std::ranges::for_each(declarations.items, add);
    if (Json rest = Rest(tool, {declarations.key}); !rest.items.empty()) hosted.items.push_back(std::move(rest));
  }
  return hosted;
}

void ReadSettings(ClientBody& body) {
  const Json& json = body.request.json;
  Json settings = Json::Object();
  for (const Json& member : json.items) {
    if (member.key != "tools" && member.key != "model" && !IsTalk(member.key, body.model.format))
      settings.items.push_back(member);
  }
  if (Json hosted = SplitTools(json["tools"], body); !hosted.items.empty()) settings.Add("tools", std::move(hosted));
  body.params = ReadAnyParams(std::move(settings), body.model);
  body.params.cache_seconds = std::max(body.params.cache_seconds, body.turn.cache_seconds);

  const Json& management = json["context_management"];
  for (const Json& edit : management.is_array() ? management.items : management["edits"].items) {
    if (!edit["type"].text.starts_with("compact")) continue;
    const std::optional<int64_t> given =
        (management.is_array() ? edit["compact_threshold"] : edit["trigger"]["value"]).AsInteger();
    body.managed_from =
        static_cast<int>(std::clamp<int64_t>(given.value_or(kUsualTrigger), 1, body.model.facts->window()));
  }
}

}  // namespace

bool CanBeEdited(const Json& body, v1::Format format) {
  const auto is_reference = [](const Json& item) {
    return item["type"].text == "item_reference" || (item.items.size() == 1 && item["id"].is_string());
  };
  const Json& talk = body[ConversationName(format)];
  const bool whole = talk.is_array() ? !talk.items.empty() : talk.is_string() && format == v1::FORMAT_OPENAI_RESPONSES;
  return whole && body["previous_response_id"].text.empty() && body["conversation"].is_null() &&
         body["thread"].is_null() && !body["prompt"].is_object() && body["background"].text != "true" &&
         Member(body, "cachedContent").is_null() && std::ranges::none_of(talk.items, is_reference) &&
         std::ranges::any_of(talk.values(), [](const Json& item) {
           return item["role"].text != "system" && item["role"].text != "developer";
         });
}

absl::StatusOr<std::unique_ptr<ClientBody>> ClientBody::Read(const ClientCall& given, ParsedBody parsed,
                                                             const Catalog& catalog, absl::Time now) {
  const bool has_markers = FindMarker(parsed.json) != nullptr;
  auto body = std::make_unique<ClientBody>(ClientBody{.request = {.text = given.text,
                                                                  .json = std::move(parsed.json),
                                                                  .conversation = ConversationName(given.format),
                                                                  .has_markers = has_markers},
                                                      .model = catalog.FindModel(given.model, given.format)});
  body->model.keeps_names = true;
  body->model.keeps_to_window = false;
  ClientRequest& request = body->request;
  ASSIGN_OR_RETURN(Delivery delivery,
                   Within("body", ReadAnyMessages(request.json, given.format, std::move(parsed.known))));
  if (const std::vector<Json>& talk = request.json[request.conversation].items;
      !talk.empty() && (delivery.items.empty() || delivery.items.back()->begin != talk.back().begin))
    return Invalid("body: it is spelled as a response too");
  // A system prompt outside the conversation is read as an item before it.
  const size_t outside = delivery.items.size() - request.items().size();
  request.messages.reserve(delivery.messages.size());
  for (const Received& received : delivery.messages) {
    if (request.messages.empty() && received.message.role() == v1::ROLE_SYSTEM) continue;
    const bool shares = !request.messages.empty() && request.messages.back().item == received.index - outside;
    request.messages.push_back(
        {nullptr, received.index - outside, received.items, shares ? request.messages.back().before + 1 : 0});
  }
  if (request.messages.empty() || outside > 1) return Invalid("body: there are no messages that can be read");
  body->delivery = std::make_shared<Delivery>(std::move(delivery));
  ASSIGN_OR_RETURN(body->turn, TurnOf(body->delivery, now));
  body->turn.whole_history = true;
  for (size_t at = 0; at < request.messages.size(); ++at)
    request.messages[at].message = &body->messages()[at].entry.message();
  ReadSettings(*body);
  return body;
}

absl::Span<const StoredMessage> ClientBody::messages_in_force() const {
  const absl::Span<const StoredMessage> all = messages();
  const auto newest = std::find_if(all.rbegin(), all.rend(),
                                   [](const StoredMessage& row) { return HoldsCompaction(row.entry.message()); });
  return newest == all.rend() ? all : all.last(newest - all.rbegin() + 1);
}

bool IsWindowKnown(const ClientBody& body, const ClientCall& given) {
  return given.to_maker && !body.model.guessed && !body.model.facts->window_varies();
}

Fit FitOf(const ClientBody& body, const ClientCall& given) {
  const Model& model = body.model;
  if (!model.known) return Fit::kFits;
  int64_t text = 0;
  for (const StoredMessage& row :
       absl::MakeConstSpan(body.turn.messages).first(body.turn.messages.size() - body.messages().size()))
    text += LoggedTokens(row.entry.message(), model.counter);
  for (const StoredMessage& row : body.messages_in_force()) text += LoggedTokens(row.entry.message(), model.counter);
  if (text + model.counter.Count(body.functions.Dump()) <= model.InputRoom(body.params.output_limit)) return Fit::kFits;

  const Json& json = body.request.json;
  // The provider may make it fit.
  const bool managed = json["truncation"].text == "auto" ||
                       std::ranges::any_of(json["context_management"]["edits"].items, [](const Json& edit) {
                         return edit["type"].text.starts_with("clear_tool_uses");
                       });
  const double share = model.estimated && model.facts->maker() != v1::MAKER_ANTHROPIC ? kFewestTokens : 1;
  const bool over = share * static_cast<double>(text) / model.facts->token_scale() > model.InputRoom(0);
  return over && !managed && IsWindowKnown(body, given) ? Fit::kTooLarge : Fit::kDoubtful;
}

}  // namespace contextd
