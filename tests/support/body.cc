#include "tests/support/body.h"

#include <set>

#include "absl/strings/ascii.h"
#include "re2/re2.h"

namespace contextd::test {
namespace {

// Returns how many there were.
int RemoveCacheMarkers(Json& json) {
  auto markers = std::erase_if(json.items, [](const Json& member) {
    return member.key == "cache_control" || member.key == "prompt_cache_breakpoint";
  });
  for (Json& item : json.items) markers += RemoveCacheMarkers(item);
  return static_cast<int>(markers);
}

// Of a string, or of a list of blocks.
std::string TextOf(const Json& content) {
  std::string text = content.text;
  for (const Json& block : content.items) text += block["text"].text;
  return text;
}

class Reader {
 public:
  Body Read(v1::Format format, Json json) && {
    Check(RemoveCacheMarkers(json) <= 4, "more than four cache markers");
    if (format == v1::FORMAT_ANTHROPIC) {
      ReadAnthropic(json);
    } else if (format == v1::FORMAT_GEMINI) {
      ReadGemini(json);
    } else if (format == v1::FORMAT_OPENAI_RESPONSES) {
      ReadResponses(json);
    } else {
      ReadChat(json);
    }
    std::string roles;
    for (const Body::Item& item : body_.items) roles += item.role;
    Check(RE2::FullMatch(roles, "s?u([uat]*[ut])?"), "roles out of order");
    Check(waiting_.empty(), "a call without its result at the end");
    Check(json["tools"].is_null() || !json["tools"].items.empty(), "empty tools");
    body_.tools_json = json["tools"].Dump();
    return std::move(body_);
  }

 private:
  void Check(bool holds, const char* fault) {
    if (!holds) body_.faults.emplace_back(fault);
  }

  // A marker turns a message's string into a list of one text block, which the provider reads alike.
  void Add(char role, std::string text, Json json) {
    for (Json& member : json.items) {
      if (member.is_array() && member.items.size() == 1 && member.items[0]["text"].is_string())
        member = {.type = Json::Type::kString, .key = member.key, .text = member.items[0]["text"].text};
    }
    body_.items.push_back({role, std::move(text), json.Dump()});
  }

  void CheckNothingWaits() { Check(waiting_.empty(), "a call without its result"); }

  // Returns its text.
  std::string NoteCall(const std::string& id, const std::string& name, const std::string& arguments) {
    waiting_.insert(id);
    Check(ids_.insert(id).second, "a repeated call id");
    Check(RE2::FullMatch(id, R"([\w-]{1,40})"), "an illegal call id");
    Check(RE2::FullMatch(name, R"([\w-]{1,64})"), "an illegal tool name");
    Check(Json::Parse(arguments).value_or(Json{}).is_object(), "broken arguments");
    return name + arguments;
  }

  void NoteResult(const std::string& id) { Check(waiting_.erase(id) == 1, "a result without its call"); }

  void ReadChat(const Json& json) {
    for (const Json& message : json["messages"].items) {
      const char role = message["role"].text.at(0);
      const std::vector<Json>& parts = message["content"].items;
      if (role == 't') {
        NoteResult(message["tool_call_id"].text);
        Check(std::ranges::all_of(parts, [](const Json& part) { return part["type"].text == "text"; }),
              "a result that is not text");
      } else {
        CheckNothingWaits();
      }
      std::string text = TextOf(message["content"]);
      for (const Json& call : message["tool_calls"].items)
        text += NoteCall(call["id"].text, call["function"]["name"].text, call["function"]["arguments"].text);
      Check(!text.empty() || !parts.empty(), "an empty message");
      Add(role, text, message);
    }
    for (const Json& tool : json["tools"].items) body_.tool_names.push_back(tool["function"]["name"].text);
  }

  void ReadResponses(const Json& json) {
    for (const Json& item : json["input"].items) {
      if (item["type"].text == "function_call") {
        Add('a', NoteCall(item["call_id"].text, item["name"].text, item["arguments"].text), item);
      } else if (item["type"].text == "function_call_output") {
        NoteResult(item["call_id"].text);
        Add('t', TextOf(item["output"]), item);
      } else {
        CheckNothingWaits();
        Check(!TextOf(item["content"]).empty() || !item["content"].items.empty(), "an empty message");
        Add(item["role"].text.at(0), TextOf(item["content"]), item);
      }
    }
    for (const Json& tool : json["tools"].items) body_.tool_names.push_back(tool["name"].text);
  }

  void ReadAnthropic(const Json& json) {
    if (!json["system"].is_null()) Add('s', TextOf(json["system"]), json["system"]);
    char last_role = 'a';
    for (const Json& message : json["messages"].items) {
      const char role = message["role"].text.at(0);
      Check(role != std::exchange(last_role, role), "roles do not alternate");
      Check(!message["content"].items.empty(), "an empty message");
      if (role == 'a') CheckNothingWaits();
      for (const Json& block : message["content"].items) {
        if (block["type"].text == "tool_use") {
          Add('a', NoteCall(block["id"].text, block["name"].text, block["input"].Dump()), block);
        } else if (block["type"].text == "tool_result") {
          NoteResult(block["tool_use_id"].text);
          Add('t', TextOf(block["content"]), block);
        } else {
          CheckNothingWaits();
          Check(block["type"].text != "text" || !absl::StripAsciiWhitespace(block["text"].text).empty(), "blank text");
          Add(role, block["text"].text, block);
        }
      }
    }
    for (const Json& tool : json["tools"].items) body_.tool_names.push_back(tool["name"].text);
    Check(ids_.empty() || !body_.tool_names.empty(), "calls without tools");
  }

  // Gemini pairs calls and responses by their order, so the ids here are made up.
  void ReadGemini(const Json& json) {
    if (const Json& system = json["systemInstruction"]; !system.is_null()) Add('s', TextOf(system["parts"]), system);
    int calls = 0;
    int responses = 0;
    for (const Json& content : json["contents"].items) {
      const char role = content["role"].text == "model" ? 'a' : 'u';
      Check(!content["parts"].items.empty(), "an empty message");
      for (const Json& part : content["parts"].items) {
        if (const Json& call = part["functionCall"]; !call.is_null()) {
          const std::string& name = call["name"].text;
          Add('a', NoteCall(std::to_string(++calls) + name, name, call["args"].Dump()), part);
        } else if (const Json& response = part["functionResponse"]; !response.is_null()) {
          NoteResult(std::to_string(++responses) + response["name"].text);
          const Json& output = response["response"]["output"];
          Add('t', output.is_string() ? output.text : response["response"].Dump(), part);
        } else {
          CheckNothingWaits();
          Check(!part["text"].is_string() || !part["text"].text.empty(), "an empty text");
          Add(role, part["text"].text, part);
        }
      }
      if (role == 'u') CheckNothingWaits();
    }
    for (const Json& group : json["tools"].items) {
      for (const Json& tool : group["functionDeclarations"].items) body_.tool_names.push_back(tool["name"].text);
    }
  }

  Body body_;
  std::set<std::string> ids_;
  std::set<std::string> waiting_;
};

}  // namespace

Body Body::Read(v1::Format format, const Json& json) { return Reader().Read(format, json); }

}  // namespace contextd::test
