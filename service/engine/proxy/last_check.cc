#include "service/engine/proxy/last_check.h"

#include <algorithm>
#include <array>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "base/status.h"

namespace contextd {
namespace {

// A kind of item or block is conversation if its name has one of these in it. Anything else is pinned.
constexpr auto kConversation = std::to_array<absl::string_view>(
    {"message",  "text",      "refusal",  "image",     "audio", "video", "file",     "document", "Data",
     "_data",    "thinking",  "thought",  "reasoning", "call",  "Call",  "tool_use", "result",   "Result",
     "Response", "_response", "approval", "program",   "Code",  "_code", "fallback", "reminder"});

absl::Status Fault(absl::string_view what, std::optional<size_t> item = std::nullopt) {
  return absl::InternalError(item ? absl::StrCat(what, " (item ", *item, " of the client's)") : std::string(what));
}

bool IsMarker(const Json& member) { return member.key == "cache_control" || member.key == "prompt_cache_breakpoint"; }

bool IsTalk(const std::string& key) { return key == "messages" || key == "input" || key == "contents"; }

// Null unless it is nothing but text.
const std::string* PlainText(const Json& value) {
  if (value.is_array() && value.items.size() == 1) return PlainText(value.items.front());
  if (value.is_string()) return &value.text;
  const auto is_plain = [](const Json& member) {
    return member.key == "type" || member.key == "text" || IsMarker(member);
  };
  return value["text"].is_string() && std::ranges::all_of(value.items, is_plain) ? &value["text"].text : nullptr;
}

// But for cache markers, and for a string that became a block so as to take one.
bool Same(const Json& a, const Json& b) {
  if (a.type != b.type) return PlainText(a) != nullptr && PlainText(b) != nullptr && *PlainText(a) == *PlainText(b);
  auto other = b.items.begin();
  for (const Json& item : a.items) {
    if (IsMarker(item)) continue;
    other = std::find_if_not(other, b.items.end(), IsMarker);
    if (other == b.items.end() || other->key != item.key || !Same(item, *other)) return false;
    ++other;
  }
  return a.text == b.text && std::all_of(other, b.items.end(), IsMarker);
}

size_t TextBytes(const Json& json) {
  if (IsMarker(json) || json.key == "type" || json.key == "role") return 0;
  size_t bytes = json.text.size();
  for (const Json& item : json.items) bytes += TextBytes(item);
  return bytes;
}

// A block of a message, or an item that is not made of blocks.
struct Atom {
  const Json* json;
  absl::string_view role;
  size_t item;
  bool pinned = false;
};

bool IsConversation(const Json& json) {
  const auto is_known = [](const std::string& kind) {
    return std::ranges::any_of(kConversation, [&](absl::string_view word) { return absl::StrContains(kind, word); });
  };
  const std::string& type = json["type"].text;
  if (type.starts_with("tool_search") || std::ranges::count(json["content"].items, "tool_reference",
                                                            [](const Json& inner) { return inner["type"].text; }) > 0)
    return false;
  return !json.is_object() || json.items.empty() ||
         (type.empty() ? std::ranges::any_of(json.items, is_known, &Json::key) : is_known(type) || type == "reference");
}

absl::string_view RoleOf(const Json& item) {
  const std::string& role = item["role"].text;
  if (role == "model") return "assistant";
  return item.is_string() || (role.empty() && item["parts"].is_array()) ? "user" : absl::string_view(role);
}

std::vector<Atom> AtomsOf(absl::Span<const Json> items) {
  std::vector<Atom> atoms;
  for (size_t at = 0; at < items.size(); ++at) {
    const Json& item = items[at];
    const absl::string_view role = RoleOf(item);
    const Json& content = item[item["parts"].is_array() ? "parts" : "content"];
    if (role == "user" || role == "assistant") {
      for (const Json& block : (item.is_string() ? item : content).values())
        atoms.push_back({&block, role, at, !IsConversation(block)});
      for (const Json& call : item["tool_calls"].items) atoms.push_back({&call, role, at});
    } else {
      atoms.push_back({&item, role, at, role.empty() ? !IsConversation(item) : role != "tool" && role != "function"});
    }
  }
  return atoms;
}

// A block may have been put before or after a text, in one string.
bool Holds(const Atom& sent, const Atom& given) {
  if (sent.role != given.role) return false;
  if (!sent.json->is_string() || !given.json->is_string()) return Same(*sent.json, *given.json);
  return absl::StrContains(sent.json->text, given.json->text);
}

// The item of the first of `wanted` that is not there, in order.
std::optional<size_t> FirstMissing(absl::Span<const Atom> wanted, absl::Span<const Atom> sent) {
  const auto* next = sent.begin();
  for (const Atom& atom : wanted) {
    if (atom.json->is_null() || (atom.json->is_string() && atom.json->text.empty())) continue;
    next = std::find_if(next, sent.end(), [&](const Atom& each) { return Holds(each, atom); });
    if (next++ == sent.end()) return atom.item;
  }
  return std::nullopt;
}

// The id of the call that it makes or answers, with whether it answers.
std::pair<std::string, bool> CallOf(const Json& json) {
  for (const char* key : {"tool_use_id", "tool_call_id", "approval_request_id"}) {
    if (json[key].is_string()) return {json[key].text, true};
  }
  for (const Json& member : json.items) {
    const bool answers = member.key == "functionResponse" || member.key == "function_response";
    if ((answers || member.key == "functionCall" || member.key == "function_call") && member.is_object())
      return {member["name"].text, answers};
  }
  const std::string& type = json["type"].text;
  if (json["call_id"].is_string()) return {json["call_id"].text, type.ends_with("output")};
  const bool calls = type.ends_with("tool_use") || type == "mcp_approval_request" || json["function"].is_object() ||
                     json["custom"].is_object();
  return {calls ? json["id"].text : "", false};
}

// The results without a call before them, and the calls without a result after them.
std::set<std::pair<std::string, bool>> Unpaired(absl::Span<const Atom> atoms) {
  std::set<std::string> made;
  std::set<std::pair<std::string, bool>> unpaired;
  for (const Atom& atom : atoms) {
    const auto [id, answers] = CallOf(*atom.json);
    if (id.empty()) continue;
    if (!answers) made.insert(id);
    if (!answers || !made.contains(id)) unpaired.emplace(id, answers);
    if (answers) unpaired.erase({id, false});
  }
  return unpaired;
}

// An item that has an id may stand for what the provider has stored, so nothing is put inside it.
bool Alternates(absl::Span<const Json> items) {
  return std::ranges::adjacent_find(items, [](const Json& a, const Json& b) {
           return RoleOf(a) == RoleOf(b) && (RoleOf(a) == "user" || RoleOf(a) == "assistant") && a["id"].is_null() &&
                  b["id"].is_null();
         }) == items.end();
}

// What follows the model's last reply, and the user's last words before that, unless a harness has tagged them or
// may have put them beside a result.
std::vector<Atom> Newest(absl::Span<const Atom> atoms) {
  const auto is_reply = [](const Atom& atom) {
    return atom.role == "assistant" || (atom.role.empty() && !CallOf(*atom.json).second);
  };
  const auto is_words = [](const Atom& atom) { return atom.role == "user" && PlainText(*atom.json) != nullptr; };
  const auto reply = std::find_if(atoms.rbegin(), atoms.rend(), is_reply);
  const auto words = std::find_if(atoms.rbegin(), atoms.rend(), is_words);
  std::vector<Atom> newest;
  const bool beside_result = words != atoms.rend() && words + 1 != atoms.rend() && CallOf(*words[1].json).second;
  if (words != atoms.rend() && words > reply && !beside_result) {
    const std::string& text = *PlainText(*words->json);
    const size_t start = text.find_first_not_of(" \t\r\n");
    if (start != std::string::npos && text.find('<') == std::string::npos && text[start] != '[')
      newest.push_back(*words);
  }
  std::copy_if(reply.base(), atoms.end(), std::back_inserter(newest), [](const Atom& atom) { return !atom.pinned; });
  return newest;
}

absl::Status CheckSettings(const Json& client, const Json& edited, const Licence& licence) {
  for (const Json& member : client.items) {
    const bool may_change =
        member.key == "tools" || member.key == "instructions" || member.key.starts_with("system") || member.is_object();
    if (!IsTalk(member.key) && !(licence.settings && may_change) && !Same(client[member.key], edited[member.key]))
      return Fault(member.key == "tools" ? "the tools changed" : "a setting or the system prompt changed");
  }
  return licence.settings || edited.items.size() == client.items.size() ? absl::OkStatus()
                                                                        : Fault("a setting was added");
}

}  // namespace

absl::Status CheckEdits(const Json& client, const Json& edited, const Licence& licence) {
  RETURN_IF_ERROR(CheckSettings(client, edited, licence));
  const auto talk = std::ranges::find_if(client.items, IsTalk, &Json::key);
  if (talk == client.items.end() || edited[talk->key].items.empty()) return Fault("there is no conversation");
  const std::vector<Atom> given = AtomsOf(talk->values());
  const std::vector<Atom> sent = AtomsOf(edited[talk->key].items);

  std::vector<Atom> pinned;
  bool opening = true;
  for (const Atom& atom : given) {
    opening &= atom.role == "system" || atom.role == "developer";
    if (atom.pinned && !(licence.settings && opening && (*atom.json)["tools"].is_null())) pinned.push_back(atom);
  }
  if (const auto item = FirstMissing(pinned, sent))
    return Fault("something that is not conversation is lost or changed", item);
  if (!pinned.empty() && !licence.settings && given.front().pinned && given.front().role != "user" &&
      !Holds(sent.front(), given.front()))
    return Fault("something was put before what must come first");
  if (const auto item = licence.newest ? std::nullopt : FirstMissing(Newest(given), sent))
    return Fault("the newest request or result is lost or changed", item);
  if (!std::ranges::includes(Unpaired(given), Unpaired(sent))) return Fault("a call and its result are apart");
  if (Alternates(talk->values()) && !Alternates(edited[talk->key].items)) return Fault("the roles no longer alternate");
  if (!licence.newest && TextBytes(edited) > TextBytes(client) + licence.recalled_bytes)
    return Fault("it is larger than the client's");
  return absl::OkStatus();
}

}  // namespace contextd
