#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "memory/session/message.h"
#include "service/cli/logs/agent_logs.h"

namespace contextd {
namespace {

using LogLines = absl::Span<const LogLine>;

bool IsSet(const Json& flag) { return flag.text == "true"; }

bool IsMessage(const Json& line) {
  return (line["type"].text == "user" || line["type"].text == "assistant") && line["message"].is_object();
}

std::optional<size_t> MessageBefore(LogLines lines, size_t line) {
  for (size_t at = line; at-- > 0;) {
    if (IsMessage(lines[at].json) && !IsSet(lines[at].json["isSidechain"])) return at;
  }
  return std::nullopt;
}

// Every line names its parent, and a rewind starts a new branch. The one that was kept leads to the last message.
std::vector<bool> KeptBranch(LogLines lines) {
  absl::flat_hash_map<absl::string_view, size_t> by_id;
  std::optional<size_t> leaf;
  for (size_t at = 0; at < lines.size(); ++at) {
    const Json& line = lines[at].json;
    if (line["uuid"].is_string()) by_id.try_emplace(line["uuid"].text, at);
    // A sub-agent's lines count only in a file of its own.
    if (IsMessage(line) && (!leaf || !IsSet(line["isSidechain"]) || IsSet(lines[*leaf].json["isSidechain"]))) leaf = at;
  }
  std::vector<bool> kept(lines.size());
  for (std::optional<size_t> at = leaf; at && !kept[*at];) {
    kept[*at] = true;
    const Json& line = lines[*at].json;
    // A compaction starts a new chain, and names the end of the old one apart.
    const Json& parent = line["parentUuid"].is_null() ? line["logicalParentUuid"] : line["parentUuid"];
    if (const auto found = by_id.find(parent.text); found != by_id.end()) {
      at = found->second;
    } else if (parent.is_string()) {  // Its parent was not saved, so the message before it stands in.
      at = MessageBefore(lines, *at);
    }
  }
  return kept;
}

// The blocks of one reply are saved a line each, and parallel calls and their results hang off the branch.
void KeepParallelCalls(LogLines lines, std::vector<bool>& kept) {
  absl::flat_hash_set<absl::string_view> replies;
  absl::flat_hash_set<absl::string_view> unanswered;
  for (size_t at = 0; at < lines.size(); ++at) {
    if (const Json& id = lines[at].json["message"]["id"]; kept[at] && id.is_string()) replies.insert(id.text);
  }
  for (size_t at = 0; at < lines.size(); ++at) {
    const Json& message = lines[at].json["message"];
    if (replies.contains(message["id"].text)) kept[at] = true;
    for (const Json& block : message["content"].items) {
      if (kept[at] && block["type"].text == "tool_use") unanswered.insert(block["id"].text);
      if (block["type"].text == "tool_result" && unanswered.erase(block["tool_use_id"].text) > 0) kept[at] = true;
    }
  }
}

struct Spoken {
  const LogLine* line = nullptr;
  Json message;
};

std::vector<Spoken> MessagesOf(LogLines lines) {
  std::vector<bool> kept = KeptBranch(lines);
  KeepParallelCalls(lines, kept);
  std::vector<Spoken> messages;
  absl::flat_hash_map<absl::string_view, size_t> replies;
  absl::flat_hash_set<absl::string_view> seen;
  for (size_t at = 0; at < lines.size(); ++at) {
    const Json& line = lines[at].json;
    const Json& message = line["message"];
    if (!kept[at] || !seen.insert(line["uuid"].text).second) continue;
    const auto add = [&](absl::string_view role, const Json& content) {
      messages.push_back({&lines[at], Json::Object().Add("role", Json::String(role)).Add("content", content)});
    };
    // What the person typed while the model was at work.
    if (line["attachment"]["type"].text == "queued_command") add("user", line["attachment"]["prompt"]);
    if (!IsMessage(line) || IsSet(line["isCompactSummary"]) || message["model"].text == "<synthetic>") continue;
    if (message["id"].is_string() && message["content"].is_array()) {
      if (const auto [reply, is_new] = replies.try_emplace(message["id"].text, messages.size()); !is_new) {
        std::vector<Json>& blocks = messages[reply->second].message.items.back().items;
        blocks.insert(blocks.end(), message["content"].items.begin(), message["content"].items.end());
        continue;
      }
    }
    add(line["type"].text, message["content"]);
  }
  return messages;
}

absl::StatusOr<Transcript> ReadChain(LogLines lines) {
  Transcript transcript{.format = v1::FORMAT_ANTHROPIC};
  absl::flat_hash_set<absl::string_view> left_out;
  for (const LogLine& line : lines) {
    const Json& message = line.json["message"];
    if (message["id"].is_string() && message["model"].text != "<synthetic>") left_out.insert(message["id"].text);
  }
  for (const auto& [line, message] : MessagesOf(lines)) {
    const Json& json = line->json;
    const size_t first = transcript.messages.size();
    RETURN_IF_ERROR(Within(absl::StrCat("line ", line->number),
                           transcript.Add(message, v1::FORMAT_ANTHROPIC, TimeOf(json["timestamp"]))));
    for (v1::Message& added : absl::MakeSpan(transcript.messages).subspan(first)) {
      // The text of a slash command is marked so too, but it is what the person asked for.
      const bool expands_command =
          first > 0 && absl::StrContains(TextOf(transcript.messages[first - 1]), "<command-name>");
      if (added.role() == v1::ROLE_USER && IsSet(json["isMeta"]) && !expands_command)
        added.set_author(v1::AUTHOR_HARNESS);
    }
    if (json["message"]["model"].is_string()) transcript.model = json["message"]["model"].text;
    transcript.AddBill(json["message"]["usage"]);
    left_out.erase(json["message"]["id"].text);
  }
  transcript.calls_left_out = static_cast<int>(left_out.size());
  transcript.DropOrphanResults();
  return transcript;
}

bool StartsAfresh(const LogLine& line) {
  const Json& json = line.json;
  return json["uuid"].is_string() && json["parentUuid"].is_null() && json["logicalParentUuid"].is_null() &&
         !IsSet(json["isSidechain"]);
}

}  // namespace

bool IsClaudeCodeLine(const Json& line) { return IsMessage(line) && line["uuid"].is_string(); }

absl::StatusOr<std::vector<Transcript>> ReadClaudeCode(const std::vector<LogLine>& lines) {
  std::vector<Transcript> transcripts;
  for (auto first = lines.begin(), end = first; first != lines.end(); first = end) {
    end = std::find_if(first + 1, lines.end(), StartsAfresh);
    ASSIGN_OR_RETURN(Transcript read, ReadChain({&*first, static_cast<size_t>(end - first)}));
    if (!read.messages.empty()) transcripts.push_back(std::move(read));
  }
  return transcripts;
}

}  // namespace contextd
