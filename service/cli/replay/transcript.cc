#include "service/cli/replay/transcript.h"

#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/status.h"
#include "memory/session/message.h"
#include "retrieval/text/sentences.h"
#include "service/formats/format.h"

namespace contextd {
namespace {

bool IsConversation(const Json& json) { return json.is_array() || json["messages"].is_array(); }

absl::Status AddMessage(const Json& message, absl::string_view place, Transcript& transcript) {
  if (message["role"].is_null())
    return Invalid(place, message.is_object() ? ".role: is required" : ": must be an object");
  if (const absl::Status status = ReadMessages(message, v1::FORMAT_OPENAI_CHAT).status(); !status.ok())
    return Invalid(place, absl::StripPrefix(status.message(), "[0]"));
  transcript.messages.push_back(message);
  return absl::OkStatus();
}

absl::StatusOr<Transcript> ReadConversation(const Json& json) {
  Transcript transcript{.tools_json = json["tools"].is_null() ? "" : json["tools"].Dump(), .model = json["model"].text};
  for (const Json& message : (json.is_array() ? json : json["messages"]).items) {
    RETURN_IF_ERROR(AddMessage(message, absl::StrCat("messages[", transcript.messages.size(), "]"), transcript));
  }
  const Json& strings = json["must_survive"];
  if (!strings.is_null() && !strings.is_array()) return Invalid("must_survive: must be an array of strings");
  for (const Json& string : strings.items) {
    if (string.text.empty()) return Invalid("must_survive: ", string.Dump(), " is not a string with something in it");
    transcript.must_survive.push_back(string.text);
  }
  if (transcript.messages.empty()) return Invalid("there are no messages");
  return transcript;
}

absl::StatusOr<std::vector<Transcript>> Parse(absl::string_view text) {
  if (IsBlank(text)) return Invalid("the file is empty");
  const absl::StatusOr<Json> whole = Json::Parse(text);
  if (whole.ok() && IsConversation(*whole)) {
    ASSIGN_OR_RETURN(Transcript transcript, ReadConversation(*whole));
    return std::vector{std::move(transcript)};
  }
  std::vector<Transcript> transcripts;
  bool in_messages = false;
  int number = 0;
  for (const absl::string_view line : Lines(text)) {
    const std::string place = absl::StrCat("line ", ++number);
    if (IsBlank(line)) continue;
    const absl::StatusOr<Json> json = Json::Parse(line);
    if (!json.ok() && transcripts.empty()) {  // Then it is one value over many lines.
      return whole.ok() ? Invalid("expected an array of messages, or an object with \"messages\"") : whole.status();
    }
    if (!json.ok()) return Within(place, json.status());
    if (IsConversation(*json)) {
      ASSIGN_OR_RETURN(Transcript transcript, Within(place, ReadConversation(*json)));
      transcripts.push_back(std::move(transcript));
    } else {
      if (!in_messages) transcripts.emplace_back();
      RETURN_IF_ERROR(AddMessage(*json, place + ": message", transcripts.back()));
    }
    in_messages = !IsConversation(*json);
  }
  return transcripts;
}

absl::StatusOr<std::vector<std::filesystem::path>> FilesOf(const std::filesystem::path& path) {
  std::error_code error;
  if (!std::filesystem::is_directory(path, error)) return std::vector{path};
  std::vector<std::filesystem::path> files;
  for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(path, error)) {
    const std::string ending = EndingOf(entry.path());
    if ((ending == ".json" || ending == ".jsonl") && !entry.path().filename().string().starts_with('.'))
      files.push_back(entry.path());
  }
  if (error) return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot read ", path.string()));
  if (files.empty()) return Invalid(path.string(), " holds no .json or .jsonl files");
  std::ranges::sort(files);
  return files;
}

}  // namespace

absl::StatusOr<std::vector<Transcript>> ReadTranscripts(const std::vector<std::string>& paths) {
  std::vector<Transcript> all;
  for (const std::string& path : paths) {
    ASSIGN_OR_RETURN(const std::vector<std::filesystem::path> files, FilesOf(path));
    for (const std::filesystem::path& file : files) {
      ASSIGN_OR_RETURN(const std::string text, ReadTextFile(file));
      ASSIGN_OR_RETURN(std::vector<Transcript> read, Within(file.string(), Parse(text)));
      for (size_t i = 0; i < read.size(); ++i) {
        read[i].name = read.size() == 1 ? file.string() : absl::StrCat(file.string(), ": conversation ", i + 1);
        all.push_back(std::move(read[i]));
      }
    }
  }
  return all;
}

}  // namespace contextd
