#include "service/formats/edit/settings.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "base/status.h"
#include "memory/session/message.h"
#include "service/formats/dialects/dialect.h"
#include "service/formats/dialects/gemini_spelling.h"
#include "service/formats/edit/items.h"
#include "service/formats/tools.h"

namespace contextd {
namespace {

Json SystemItem(const std::string& text, v1::Format format) {
  return WriteMessage(TextMessage(v1::ROLE_SYSTEM, text), format).front();
}

// Runs `change` on the system prompt as an item, wherever the body has it. It is made if there is none.
void ChangeSystem(v1::Format format, Json& body, absl::FunctionRef<void(Json&)> change) {
  if (format == v1::FORMAT_GEMINI) {
    const std::string name = Member(body, "systemInstruction").key;
    Json& system = body.Ensure(name.empty() ? "systemInstruction" : name);
    if (system.is_string()) body.Set(system.key, Wrapped("parts", ArrayOfOne(Strings({{"text", system.text}}))));
    system.Ensure("parts").type = Json::Type::kArray;
    return change(system);
  }
  if (format == v1::FORMAT_ANTHROPIC || body["instructions"].is_string()) {
    const char* name = format == v1::FORMAT_ANTHROPIC ? "system" : "instructions";
    Json item = Spoken("system", body[name]);
    change(item);
    if (!item["content"].is_null()) body.Set(name, item["content"]);
    return;
  }
  std::vector<Json>& items = body.Find(ConversationName(format))->items;
  const auto opening = std::ranges::find_if(items, [](const Json& item) { return item["tools"].is_null(); });
  const bool has_one = RoleOfItem(*opening) == "system" || RoleOfItem(*opening) == "developer";
  change(has_one ? *opening : *items.insert(opening, Spoken("system", Json::Array())));
}

void AddToSystem(const std::string& text, Side side, v1::Format format, Json& body) {
  if (text.empty()) return;
  ChangeSystem(format, body, [&](Json& system) {
    // `instructions` is a string, as a prompt in OpenAI chat is.
    const v1::Format as = body["instructions"].is_string() ? v1::FORMAT_OPENAI_CHAT : format;
    if (as == v1::FORMAT_OPENAI_CHAT && system["content"].text.empty() && system["content"].items.empty()) {
      system.Set("content", Json::String(text));
    } else {
      JoinItems(SystemItem(text, as), side, as, system);
    }
  });
}

// A function that the client has too goes as the client wrote it. The provider's own tools follow.
Json OfferedTools(Json written, Json given, const Params& params) {
  absl::flat_hash_map<std::string, Json> own;
  for (Json& tool : given.items) {
    for (const Json& function : Member(tool, "functionDeclarations").items) own[NameOfTool(function)] = function;
    own[NameOfTool(tool)] = std::move(tool);
  }
  const auto restore = [&](Json& tool) {
    const auto found = own.find(NameOfTool(tool));
    if (found == own.end() || found->first.empty()) return;
    if (tool["defer_loading"].text == "true") found->second.Set("defer_loading", Json::Bool(true));
    tool = found->second;
  };
  for (Json& tool : written.items) {
    restore(tool);
    if (Json* functions = tool.Find("functionDeclarations")) std::ranges::for_each(functions->items, restore);
  }
  std::ranges::copy(params.json["tools"].items, std::back_inserter(written.items));
  return ArrayOf(std::move(written.items));
}

}  // namespace

absl::StatusOr<bool> Amend(const Amendments& amendments, const Prompt& prompt, const Json* marker, const Model& model,
                           const Params& params, Json& body) {
  const std::string before = body.Dump();
  AddToSystem(amendments.before, Side::kFront, model.format, body);
  AddToSystem(amendments.after, Side::kBack, model.format, body);
  if (marker != nullptr)
    ChangeSystem(model.format, body, [&](Json& system) { PutMarker(*marker, model.format, system); });
  if (amendments.whole_reply) AskForWholeReply(model.format, body);

  const v1::Message anything = TextMessage(v1::ROLE_USER, "");
  Prompt settings{.messages = {&anything}, .output_tokens = prompt.output_tokens, .schema = prompt.schema};
  if (amendments.tools)
    std::tie(settings.tools, settings.deferred_tools) = std::tie(prompt.tools, prompt.deferred_tools);
  ASSIGN_OR_RETURN(const Json written, DialectOf(model.format).Request(settings, model, params));
  if (amendments.tools) {
    body.Set("tools", OfferedTools(written["tools"], body["tools"], params));
    if (body["tools"].items.empty()) body.Remove("tools");
  }
  if (amendments.reply) {
    Json reply = Rest(written, {"model", ConversationName(model.format), "tools", "prompt_cache_key"});
    for (Json& member : reply.items) {
      if (const Json& given = Member(body, member.key); !given.is_null()) member.key = given.key;
    }
    AddMembers(std::move(reply), body);
  }
  return body.Dump() != before;
}

}  // namespace contextd
