#include "service/formats/dialects/dialect.h"

#include <algorithm>
#include <array>

#include "absl/strings/strip.h"
#include "base/fingerprint.h"

namespace contextd {
namespace {

constexpr auto kRoleNames = std::to_array<absl::string_view>({"", "system", "user", "assistant", "tool"});
constexpr int kHour = 3600;

}  // namespace

const Dialect& DialectOf(v1::Format format) {
  if (format == v1::FORMAT_OPENAI_RESPONSES) return OpenAiResponses();
  if (format == v1::FORMAT_ANTHROPIC) return Anthropic();
  return format == v1::FORMAT_GEMINI ? Gemini() : OpenAiChat();
}

bool IsCacheMarker(const Json& member) {
  return member.key == "cache_control" || member.key == "prompt_cache_breakpoint";
}

Json Strings(std::initializer_list<std::pair<absl::string_view, absl::string_view>> members) {
  Json json = Json::Object();
  for (const auto& [name, text] : members) json.Add(name, Json::String(text));
  return json;
}

Json Wrapped(absl::string_view name, Json value) { return std::move(Json::Object().Add(name, std::move(value))); }

Json ArrayOf(std::vector<Json> items) { return {.type = Json::Type::kArray, .items = std::move(items)}; }

Json ArrayOfOne(Json item) {
  Json array = Json::Array();
  array.items.push_back(std::move(item));
  return array;
}

Json Spoken(absl::string_view role, Json content) {
  return std::move(Strings({{"role", role}}).Add("content", std::move(content)));
}

absl::StatusOr<std::string> OptionalText(const Json& object, absl::string_view name, absl::string_view path) {
  return object[name].is_null() ? "" : RequiredText(object, name, path);
}

absl::StatusOr<std::string> RequiredText(const Json& object, absl::string_view name, absl::string_view path) {
  if (!object[name].is_string()) return Invalid(path, ".", name, ": must be a string");
  return object[name].text;
}

absl::StatusOr<v1::Role> ReadRole(const Json& item, absl::string_view roles) {
  const std::string& role = item["role"].text;
  const auto* known = std::find(kRoleNames.begin() + 1, kRoleNames.end(), role == "developer" ? "system" : role);
  if (known == kRoleNames.end() || roles.find(role) == absl::string_view::npos)
    return Invalid(".role: must be ", roles, role == "model" ? "; is turn.format right?" : "");
  return static_cast<v1::Role>(known - kRoleNames.begin());
}

absl::string_view RoleName(v1::Role role) { return kRoleNames.at(role); }

v1::Part& NewPart(v1::Message& message) {
  v1::Part& part = *message.add_parts();
  part.set_after_calls(message.tool_calls_size());
  return part;
}

void SetOpaque(Json block, v1::Format format, v1::OpaquePart& opaque) {
  std::erase_if(block.items, [](const Json& member) { return member.is_null() || IsCacheMarker(member); });
  opaque.set_format(format);
  opaque.set_json(block.Dump());
}

Json OpaqueIn(v1::Format format, const v1::OpaquePart& opaque) {
  const v1::Format own = opaque.format() == v1::FORMAT_UNSPECIFIED ? v1::FORMAT_OPENAI_CHAT : opaque.format();
  return own == format && !opaque.json().empty() ? Json::Parse(opaque.json()).value_or(Json{}) : Json{};
}

Json Rest(const Json& object, absl::Span<const absl::string_view> known) {
  Json rest = Json::Object();
  if (!object.is_object()) return rest;
  for (const Json& member : object.items) {
    if (member.is_null() || IsCacheMarker(member) || std::ranges::count(known, member.key) > 0) continue;
    std::vector<absl::string_view> inside;
    for (absl::string_view path : known) {
      if (absl::ConsumePrefix(&path, member.key) && absl::ConsumePrefix(&path, ".")) inside.push_back(path);
    }
    if (inside.empty()) {
      rest.items.push_back(member);
    } else if (Json deeper = Rest(member, inside); !deeper.items.empty()) {
      rest.Add(member.key, std::move(deeper));
    }
  }
  return rest;
}

void AddMembers(Json members, Json& block) {
  for (Json& member : members.items) {
    Json* there = block.Find(member.key);
    if (there == nullptr) {
      block.items.push_back(std::move(member));
    } else if (there->is_object() && member.is_object()) {
      AddMembers(std::move(member), *there);
    }
  }
}

void AddExtra(v1::Format format, const v1::OpaquePart& extra, Json& block) {
  AddMembers(OpaqueIn(format, extra), block);
}

void InOrder(const v1::Message& message, absl::FunctionRef<void(const v1::Part&)> part,
             absl::FunctionRef<void(const v1::ToolCall&)> call) {
  int calls = 0;
  const auto call_until = [&](int end) {
    while (calls < std::min(end, message.tool_calls_size())) call(message.tool_calls(calls++));
  };
  for (const v1::Part& each : message.parts()) {
    call_until(each.after_calls());
    part(each);
  }
  call_until(message.tool_calls_size());
}

Json ArgumentsObject(const std::string& arguments_json) {
  Json arguments = Json::Parse(arguments_json.empty() ? "{}" : arguments_json).value_or(Json{});
  return arguments.is_object() ? std::move(arguments) : Strings({{"invalid_json", arguments_json}});
}

bool TakesMarker(const Json& block) {
  const std::string& type = block["type"].text;
  return type == "text" || type == "input_text" || type == "image" || type == "document" || type == "search_result" ||
         type.ends_with("tool_use") || type.ends_with("tool_result");
}

void AddCacheControl(const Params& params, Json& block) {
  Json control = Strings({{"type", "ephemeral"}});
  if (params.cache_seconds >= kHour) control.Add("ttl", Json::String("1h"));
  block.Add("cache_control", std::move(control));
}

void AddBreakpoint(Json& part) { part.Add("prompt_cache_breakpoint", Strings({{"mode", "explicit"}})); }

void AddCacheFields(const Prompt& prompt, const Model& model, Json& body) {
  if (model.facts->cache().key() && model.facts->min_cached_tokens() > 0 && !prompt.messages.empty()) {
    // Requests that open alike share a key, and so a machine's cache. It says nothing of the user.
    uint64_t key = 0;
    if (const v1::Message& first = *prompt.messages.front(); first.role() == v1::ROLE_SYSTEM)
      key = Fingerprint(first.parts(0).text());
    body.Add("prompt_cache_key", Json::String(absl::StrCat("contextd-", absl::Hex(key))));
  }
  if (!prompt.marks.empty() && model.facts->cache().breakpoints())
    body.Add("prompt_cache_options", Strings({{"mode", "explicit"}}));
}

}  // namespace contextd
