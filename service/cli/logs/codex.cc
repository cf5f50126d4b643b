#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "service/cli/logs/agent_logs.h"

namespace contextd {
namespace {

// The item that a line holds. Early releases saved items bare.
// NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): every caller passes a value that it keeps.
const Json& ItemOf(const Json& line) { return line["payload"].is_null() ? line : line["payload"]; }

bool IsEvent(const Json& line, absl::string_view type) {
  return line["type"].text == "event_msg" && line["payload"]["type"].text == type;
}

// Reasoning that was not saved, and what the provider ran itself, cannot be sent again.
bool IsSent(const Json& line) {
  if (!line["payload"].is_null() && line["type"].text != "response_item") return false;
  const Json& item = ItemOf(line);
  const std::string& type = item["type"].text;
  return type == "message" || type == "function_call" || type == "function_call_output" || type == "custom_tool_call" ||
         type == "custom_tool_call_output" || (type == "reasoning" && item["encrypted_content"].is_string());
}

bool IsFromModel(const Json& item) {
  return item["role"].text == "assistant" || (item["role"].is_null() && item["output"].is_null());
}

// Drops the turns that the person rolled back. Each starts at their message, which an event follows or precedes.
std::vector<const LogLine*> KeptLines(const std::vector<LogLine>& lines, int& calls_left_out) {
  std::vector<const LogLine*> kept;
  std::vector<size_t> turns;
  for (const LogLine& line : lines) {
    if (IsEvent(line.json, "user_message")) {
      const bool follows = !kept.empty() && ItemOf(kept.back()->json)["role"].text == "user";
      turns.push_back(kept.size() - (follows ? 1 : 0));
    } else if (IsEvent(line.json, "thread_rolled_back")) {
      for (int64_t left = line.json["payload"]["num_turns"].AsInteger().value_or(0); left > 0 && !turns.empty();
           --left) {
        bool in_reply = false;
        for (const LogLine* gone : absl::MakeSpan(kept).subspan(turns.back())) {
          if (!IsSent(gone->json)) continue;
          const bool replies = IsFromModel(ItemOf(gone->json));
          calls_left_out += !std::exchange(in_reply, replies) && replies ? 1 : 0;
        }
        kept.resize(turns.back());
        turns.pop_back();
      }
    } else if (IsSent(line.json) || IsEvent(line.json, "token_count")) {
      kept.push_back(&line);
    }
  }
  return kept;
}

absl::Status AddSetting(const Json& line, Transcript& transcript) {
  const Json& payload = line["payload"];
  if (line["type"].text == "turn_context" && payload["model"].is_string()) transcript.model = payload["model"].text;
  const Json& prompt = payload["base_instructions"]["text"];
  if (line["type"].text != "session_meta" || !prompt.is_string() || !transcript.messages.empty())
    return absl::OkStatus();
  return transcript.Add(Json::Object().Add("role", Json::String("system")).Add("content", prompt), transcript.format);
}

}  // namespace

bool IsCodexLine(const Json& line) {
  return (line["type"].text == "response_item" && line["payload"].is_object()) || line["record_type"].text == "state";
}

absl::StatusOr<Transcript> ReadCodex(const std::vector<LogLine>& lines) {
  Transcript transcript{.format = v1::FORMAT_OPENAI_RESPONSES};
  for (const LogLine& line : lines) RETURN_IF_ERROR(AddSetting(line.json, transcript));
  std::vector<const LogLine*> items;
  std::string last_total;
  for (const LogLine* line : KeptLines(lines, transcript.calls_left_out)) {
    const Json& info = line->json["payload"]["info"];
    if (!IsEvent(line->json, "token_count")) {
      items.push_back(line);
    } else if (std::string total = info["total_token_usage"].Dump(); !info.is_null() && total != last_total) {
      // The event is sent again whenever a rate limit changes.
      last_total = std::move(total);
      const Json& usage = info["last_token_usage"];
      transcript.AddBill(
          Json(usage).Add("input_tokens_details", Json::Object().Add("cached_tokens", usage["cached_input_tokens"])));
    }
  }
  // The items of one reply are read together.
  for (size_t first = 0, end = 0; first < items.size(); first = end) {
    Json group = Json::Array();
    for (end = first; end < items.size(); ++end) {
      const Json& item = ItemOf(items[end]->json);
      if (end > first && !(IsFromModel(item) && IsFromModel(group.items.front()))) break;
      group.items.push_back(item);
    }
    RETURN_IF_ERROR(Within(absl::StrCat("line ", items[first]->number),
                           transcript.Add(group, transcript.format, TimeOf(items[first]->json["timestamp"]))));
  }
  transcript.DropOrphanResults();
  return transcript;
}

}  // namespace contextd
