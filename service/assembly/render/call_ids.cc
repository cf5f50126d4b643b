#include "service/assembly/render/call_ids.h"

#include <deque>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "memory/session/tool_names.h"

namespace contextd {

void MakeCallIdsPortable(std::vector<RenderedMessage>& messages, const Model& model) {
  absl::flat_hash_set<std::string> used;
  // For a reply that needed a change: the new ids of its calls, by old id, in the order that results take them.
  absl::flat_hash_map<std::string, std::deque<std::string>> renamed;
  for (RenderedMessage& rendered : messages) {
    const v1::Message& message = *rendered.message;
    if (message.role() == v1::ROLE_TOOL && !renamed.empty()) {
      auto result = std::make_shared<v1::Message>(message);
      std::deque<std::string>& ids = renamed.at(message.tool_call_id());
      result->set_tool_call_id(ids.front());
      ids.pop_front();
      rendered.message = std::move(result);
      rendered.json = {};
    } else if (!message.tool_calls().empty()) {
      renamed.clear();
      std::shared_ptr<v1::Message> reply;
      for (int i = 0; i < message.tool_calls_size(); ++i) {
        const std::string& given = message.tool_calls(i).id();
        if (model.format == v1::FORMAT_GEMINI && given == message.tool_calls(i).name()) continue;  // It has none.
        // Such an item has its id in more places than one.
        if (!message.tool_calls(i).type().empty() && model.format != v1::FORMAT_OPENAI_CHAT) continue;
        // A router's reasoning names its calls.
        const bool named = model.format == v1::FORMAT_OPENAI_CHAT && rendered.reasons_after && !given.empty();
        // Kimi's template shows a call's tool only through its id.
        const bool telling = model.in_chat() && model.facts->maker() == v1::MAKER_UNSPECIFIED &&
                             given.starts_with(absl::StrCat("functions.", message.tool_calls(i).name()));
        if ((named || telling || IsPortable(given, kLongestCallId)) && used.insert(given).second) continue;
        std::string id = absl::StrCat("call_", message.sequence(), "_", i);
        for (int n = 0; !used.insert(id).second; ++n) id = absl::StrCat("call_", message.sequence(), "_", i, "_", n);
        if (!reply) reply = std::make_shared<v1::Message>(message);
        reply->mutable_tool_calls(i)->set_id(id);
      }
      if (!reply) continue;
      for (int i = 0; i < message.tool_calls_size(); ++i)
        renamed[message.tool_calls(i).id()].push_back(reply->tool_calls(i).id());
      rendered.message = std::move(reply);
      rendered.json = {};
    }
  }
}

}  // namespace contextd
