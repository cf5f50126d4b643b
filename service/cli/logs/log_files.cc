#include "service/cli/logs/log_files.h"

#include <filesystem>
#include <iostream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status.h"
#include "memory/session/message.h"
#include "service/cli/logs/agent_logs.h"
#include "service/cli/logs/conversation.h"
#include "service/cli/logs/json_lines.h"

namespace contextd {
namespace {

using Transcripts = std::vector<Transcript>;

// A data set is one array, and may have far more values than a request.
constexpr int kMostValues = 50'000'000;

absl::Status Unrecognised() {
  return Invalid(
      "it is JSON, but not a Claude Code or Codex session, a mini-swe-agent trajectory, ShareGPT, a request body or a "
      "list of messages");
}

absl::StatusOr<Transcripts> Alone(absl::StatusOr<Transcript> transcript) {
  RETURN_IF_ERROR(transcript.status());
  return Transcripts{*std::move(transcript)};
}

// A line of a provider's batch file holds the request in a member.
// NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): every caller passes a value that it keeps.
const Json& Unwrapped(const Json& json) { return json["body"].is_object() ? json["body"] : json; }

// `unit` is what the values are called, as in "line".
absl::StatusOr<Transcripts> ReadValues(const std::vector<LogLine>& values, absl::string_view unit) {
  const auto any = [&](auto matches) { return std::ranges::any_of(values, matches, &LogLine::json); };
  if (any(IsClaudeCodeLine)) return ReadClaudeCode(values);
  if (any(IsCodexLine)) return Alone(ReadCodex(values));
  if (!any([](const Json& json) { return IsConversation(Unwrapped(json)) || IsMessageOfConversation(json); }))
    return Unrecognised();
  Transcripts transcripts;
  for (auto value = values.begin(); value != values.end();) {
    std::string place = values.size() > 1 ? absl::StrCat(unit, " ", value->number) : "";
    Json run = Json::Array();
    for (; value != values.end() && !IsConversation(Unwrapped(value->json)); ++value) {
      // A data set may have a record with no turns.
      if (value->json["conversations"].is_null()) run.items.push_back(value->json);
    }
    if (run.items.empty() && value == values.end()) break;
    if (!run.items.empty() && !place.empty()) place.insert(0, "from ");
    const Json& json = run.items.empty() ? Unwrapped((value++)->json) : run;
    absl::StatusOr<Transcript> read = IsMiniSweTrajectory(json) ? ReadMiniSwe(json) : ReadConversation(json);
    if (!read.ok()) return place.empty() ? read.status() : Within(place, read.status());
    transcripts.push_back(*std::move(read));
  }
  return transcripts;
}

absl::StatusOr<Transcripts> Parse(absl::string_view text, const std::string& file) {
  if (IsBlank(text)) return Invalid("the file is empty");
  std::vector<LogLine> values;
  absl::StatusOr<Json> whole = Json::Parse(text, kMostValues);
  if (whole.ok()) {
    if (!whole->is_array() || IsConversation(*whole)) return ReadValues({{1, *std::move(whole)}}, "");
    for (Json& item : whole->items) values.push_back({static_cast<int>(values.size()) + 1, std::move(item)});
    return ReadValues(values, "item");
  }
  const JsonLines lines = JsonLines::Read(text, kMostValues);
  const auto is_logged = [](const LogLine& line) { return IsClaudeCodeLine(line.json) || IsCodexLine(line.json); };
  if (!lines.faults.empty() && std::ranges::none_of(lines.values, is_logged)) {
    // If its first line is no value, it is one value over many lines.
    return lines.values.empty() || absl::StartsWith(lines.faults.front().message(), "line 1:") ? whole.status()
                                                                                               : lines.faults.front();
  }
  for (const absl::Status& fault : lines.faults) std::cerr << "skipped " << file << ": " << fault.message() << "\n";
  return ReadValues(lines.values, "line");
}

bool HasRequest(const Transcript& transcript) {
  return std::ranges::count(transcript.messages, v1::ROLE_USER, &v1::Message::role) > 0;
}

absl::Status AddFile(const std::filesystem::path& file, Transcripts& all) {
  ASSIGN_OR_RETURN(std::string bytes, ReadFile(file));
  // JSON ends in ASCII, so its writer was killed, perhaps within a character.
  while (!bytes.empty() && !absl::ascii_isascii(bytes.back())) bytes.pop_back();
  ASSIGN_OR_RETURN(const std::string text, TextOfFile(bytes, file));
  ASSIGN_OR_RETURN(Transcripts read, Within(file.string(), Parse(text, file.string())));
  const size_t before = all.size();
  for (size_t i = 0; i < read.size(); ++i) {
    read[i].name = read.size() == 1 ? file.string() : absl::StrCat(file.string(), ": conversation ", i + 1);
    if (HasRequest(read[i])) all.push_back(std::move(read[i]));
  }
  return all.size() > before ? absl::OkStatus() : Within(file.string(), Invalid("there is no user message"));
}

absl::Status AddFolder(const std::filesystem::path& folder, Transcripts& all) {
  std::vector<std::filesystem::path> files;
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string ending = EndingOf(entry->path());
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (ending == ".json" || ending == ".jsonl") {
      files.push_back(entry->path());
    }
  }
  if (error) return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot read ", folder.string()));
  if (files.empty()) return Invalid(folder.string(), " holds no .json or .jsonl files");
  std::ranges::sort(files);
  const size_t before = all.size();
  for (const std::filesystem::path& file : files) {
    const absl::Status status = AddFile(file, all);
    if (!status.ok()) std::cerr << "skipped " << status.message() << "\n";
  }
  return all.size() > before ? absl::OkStatus() : Invalid(folder.string(), " holds no conversation");
}

}  // namespace

absl::StatusOr<Transcripts> ReadTranscripts(const std::vector<std::string>& paths) {
  Transcripts all;
  for (const std::string& path : paths) {
    std::error_code error;
    RETURN_IF_ERROR(std::filesystem::is_directory(path, error) ? AddFolder(path, all) : AddFile(path, all));
  }
  return all;
}

}  // namespace contextd
