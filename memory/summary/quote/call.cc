#include "memory/summary/quote/call.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/json_paths.h"
#include "base/unicode.h"
#include "memory/session/message.h"
#include "memory/session/typed.h"
#include "memory/summary/quote/compact.h"
#include "memory/summary/quote/origin.h"
#include "memory/summary/quote/outcome.h"
#include "memory/summary/quote/result.h"
#include "memory/summary/quote/speech.h"
#include "retrieval/text/blocks.h"
#include "retrieval/text/cues.h"
#include "retrieval/text/sentences.h"

namespace contextd {
namespace {

constexpr size_t kArgumentBytes = 200;
constexpr size_t kAllArgumentsBytes = 600;
constexpr size_t kTodoListBytes = 4000;
// A result up to this size is quoted whole in its call's line.
constexpr size_t kShortResult = 200;
constexpr int kBriefWords = 8;
// No more is read at either end of a result that is not JSON.
constexpr size_t kEndBytes = 32 << 10;

std::string Ends(const std::string& text) {
  if (text.size() <= 2 * kEndBytes) return text;
  return absl::StrCat(Prefix(text, kEndBytes), "\n…\n", text.substr(CharacterStart(text, text.size() - kEndBytes)));
}

// Each item's fields are its state and its text.
void QuoteTodoList(const Json& list, Line& line) {
  std::vector<std::string> items;
  size_t bytes = 0;
  for (const Json& item : list.is_array() ? absl::MakeConstSpan(list.items) : absl::MakeConstSpan(&list, 1)) {
    const Json* text = TextOfTodo(item);
    storage::Field& field = *line.add_fields();
    field.set_key(StateOfTodo(item));
    field.set_value(text == nullptr ? Compact(item, 2 * kArgumentBytes)
                    : text == &list ? std::string(Prefix(list.text, kTodoListBytes))
                                    : FirstWords(text->text, 2 * kArgumentBytes));
    bytes +=
        items.emplace_back(absl::StrCat(field.key(), field.key().empty() ? "" : ": ", Quoted(field.value()))).size();
    if (bytes < kTodoListBytes) continue;
    items.emplace_back("…");
    break;
  }
  line.set_text(absl::StrCat(FirstWords(list.key, kArgumentBytes), ": [", absl::StrJoin(items, ", "), "]"));
  line.set_todo_list(true);
  line.set_form(storage::FORM_TODO_LIST);
}

void AddFile(const std::string& key, const std::string& path, Line& line) {
  storage::Field& field = *line.add_fields();
  field.set_key(key);
  field.set_value(path);
  field.set_identifies(true);
}

// A script's first line alone would pass for the whole of it. The lines of a here-document are left to be cut.
std::string OnOneLine(absl::string_view command) {
  const size_t document = std::min(command.find("<<"), command.size());
  return absl::StrCat(absl::StrReplaceAll(command.substr(0, document), {{"\\\n", ""}, {"\n", " ⏎ "}}),
                      command.substr(document));
}

// A command's limits and its folder say little, and are the same from call to call.
bool IsSettingOfCommand(const Json& argument) { return !argument.is_string() || absl::StartsWith(argument.text, "/"); }

// A call on a file is known by its path, and any other by its short arguments.
void QuoteArguments(const Json& arguments, const ToolUse& use, Line& line) {
  const bool writes = !use.paths.empty() && !use.changed.empty();
  std::vector<std::string> shown;
  size_t bytes = 0;
  for (const Json& argument : arguments.items) {
    const bool is_path = std::ranges::count(use.paths, &argument) > 0;
    const bool leads = &argument == arguments.items.data();
    if (is_path) AddFile(argument.key, argument.text, line);
    if (&argument == use.patch) {
      shown.push_back(absl::StrCat("… ", absl::StrJoin(use.changed, " … "), " …"));
    } else if (&argument == use.command) {
      std::string& command = shown.emplace_back(
          CompactMember(argument.key, Json::String(OnOneLine(CommandLine(argument))), kArgumentBytes));
      for (const std::string& file : use.changed) {
        if (!absl::StrContains(command, file)) absl::StrAppend(&command, " ", file, " …");
      }
    } else if (is_path || (!writes && bytes < kAllArgumentsBytes && (leads || !IsBulky(argument)) &&
                           (use.command == nullptr || !IsSettingOfCommand(argument)))) {
      bytes += shown.emplace_back(CompactMember(argument.key, argument, kArgumentBytes)).size();
    }
  }
  if (shown.size() < arguments.items.size()) shown.emplace_back("…");
  line.set_text(absl::StrJoin(shown, ", "));
  line.set_on_file(!use.paths.empty() || use.patch != nullptr);
  line.set_command(use.command != nullptr);
  line.set_changes(line.changes() || !use.changed.empty());
  line.mutable_read_files()->Assign(use.read.begin(), use.read.end());
  line.mutable_changed_files()->Assign(use.changed.begin(), use.changed.end());
  if (use.paths.empty()) {
    for (const std::string& file : use.changed) AddFile("file", file, line);
  }
  if (!line.on_file() && !line.command()) AddFields(arguments, line);
}

// `brief` gets what the call put into words at length, such as a plan or a sub-agent's task.
Line QuoteCall(const v1::ToolCall& call, const DeclaredTools& declared, CredentialFilter& credentials,
               std::string& brief) {
  Line line;
  line.set_kind(storage::LINE_KIND_CALL);
  line.set_speaker(call.name());
  line.set_form(storage::FORM_CALL);
  line.set_changes(!OnlyReads(call.name(), declared));
  absl::StatusOr<Json> arguments = Json::Parse(call.arguments_json());
  if (!arguments.ok() || !arguments->is_object()) {
    line.set_text(IsBlank(call.arguments_json()) ? "" : "…");
  } else {
    WithholdCredentials(credentials, *arguments);
    const ToolUse use = FindToolUse(call.name(), *arguments, declared);
    if (use.todos != nullptr) {
      QuoteTodoList(*use.todos, line);
      line.set_changes(false);
      return line;
    }
    // For these, the arguments tell.
    if (use.command != nullptr || !use.paths.empty()) line.set_changes(false);
    QuoteArguments(*arguments, use, line);
    if (use.searches) line.set_form(storage::FORM_SEARCH);
    for (const Json& argument : arguments->items) {
      const bool in_words = std::ranges::count(argument.text, ' ') >= kBriefWords || IsBulky(argument);
      if (in_words && line.changes() && !line.on_file() && !line.command() && argument.text.size() > brief.size())
        brief = argument.text;
    }
  }
  return line;
}

void QuoteText(absl::string_view text, Line& line) {
  const bool is_short = text.size() <= kShortResult && !absl::StrContains(text, '\n');
  // "The file has been updated" adds nothing to a line that does not say that it failed.
  const bool routine = line.todo_list() || (line.on_file() && line.changes());
  const std::string opening = FirstWords(text, kShortResult);
  // The first sentence gives the verdict, and the file's own name may hold any word.
  const std::vector<absl::string_view> sentences = Sentences(opening);
  std::string words(sentences.empty() ? "" : sentences.front());
  for (const std::string& file : line.changed_files()) absl::StrReplaceAll({{file, ""}}, &words);
  if (routine && (HasCue(words, Cue::kFailureWord) || HasCue(words, Cue::kNegation))) {
    line.set_outcome(opening);
    line.set_changes(false);
    line.clear_changed_files();
  } else if (is_short && !routine) {
    line.set_outcome(std::string(text.empty() ? kEmptyOutcome : text));
  } else if (!routine && !line.on_file()) {
    const bool looks = !line.read_files().empty() || line.form() == storage::FORM_SEARCH;
    if (!looks && EndsInFailure(text)) {
      line.set_outcome(ErrorLines(text));
      line.set_ends_in_failure(true);
    } else if (!looks && (line.command() || line.changes())) {
      line.set_outcome(EndLines(text));
    }
    line.set_long_original(true);
  }
}

}  // namespace

int64_t CallSequence(const storage::LogEntry& result) {
  return result.has_call() ? result.call().sequence() : result.message().sequence() - 1;
}

std::optional<v1::ToolCall> CallOf(const storage::LogEntry& result, const v1::Message* reply) {
  if (result.has_call() && reply != nullptr) return reply->tool_calls(result.call().index());
  v1::ToolCall call;
  if (result.has_call()) {
    call.set_name(result.call().name());
    call.set_arguments_json("…");
    return call;
  }
  const std::string command = result.answers_command() && reply != nullptr ? CommandIn(*reply) : "";
  if (command.empty()) return std::nullopt;
  call.set_name("shell");
  call.set_arguments_json(Json::Object().Add("command", Json::String(command)).Dump());
  return call;
}

LineList QuoteExchange(const v1::ToolCall& call, const v1::Message* reply, const storage::LogEntry& result,
                       const DeclaredTools& declared, const TokenCounter& counter, CredentialFilter& credentials) {
  std::string brief;
  LineList lines = {QuoteCall(call, declared, credentials, brief)};
  Line& line = lines.front();
  line.set_sequence(result.message().sequence());
  line.set_call_sequence(CallSequence(result));
  line.set_after_speech(reply != nullptr && !IsBlank(TextOf(*reply)));
  const std::string all = TextOf(result.message());
  const absl::string_view own = WithoutTrailingNotices(all);
  std::optional<ProgramOutput> output = UnwrapOutput(own);
  const std::string whole = output ? std::move(output->text) : std::string(own);
  absl::StatusOr<Json> json = Json::Parse(whole);
  // The text of a file is not a record, even when it is JSON.
  const bool of_file = line.on_file() || !line.read_files().empty();
  const bool structured = json.ok() && !IsScalar(*json) && (!of_file || whole.size() <= kShortResult);
  if (structured) WithholdCredentials(credentials, *json);
  const std::string text = structured ? "" : credentials.Filter(absl::StripAsciiWhitespace(Ends(whole)));
  const std::optional<std::string> error = structured ? FindFailure(*json) : FindFailure(text);
  const bool from_user = !output && SpeaksForUser(text) && (!of_file || IsProse(text)) && whole.size() <= kEndBytes;
  if (result.message().is_error() || (output ? output->failed : error.has_value())) {
    line.set_failed(true);
    line.set_outcome(error.value_or(structured ? Compact(*json, kShortResult) : ErrorLines(text)));
    line.set_long_original(whole.size() > 2 * kShortResult);
    line.set_form(storage::FORM_CALL);
    line.set_todo_list(false);
    line.clear_read_files();
    // A command may well write its file and fail afterwards.
    if (!line.command()) line.clear_changed_files();
  } else if (structured) {
    const auto& fields = Declaration(call.name(), declared).fields();
    const Projection kept = Project(*json, std::vector(fields.begin(), fields.end()));
    QuoteResult(kept.kept ? kept.json : *json, lines);
  } else {
    QuoteText(text, line);
  }

  const Line& quoted = lines.front();
  const bool of_page = brief.empty() && absl::StrContains(quoted.text(), "://");
  const bool concludes = !structured && !of_page && !output && !quoted.failed() && quoted.changes() &&
                         quoted.long_original() && !quoted.command() && (IsBulky(Json::String(brief)) || IsProse(text));
  if (from_user || concludes) {
    // What the user approved or refused is of no use without what was proposed.
    const bool with_brief =
        from_user && IsBulky(Json::String(brief)) && !absl::StrContains(text, Prefix(brief, kShortResult));
    const bool given = from_user || brief.empty();
    AddProse(with_brief ? absl::StrCat(text, "\n\n[what the call proposed:]\n", brief) : text,
             given ? storage::LINE_KIND_GIVEN : storage::LINE_KIND_REPORT, "", counter, lines);
    lines.front().clear_outcome();
    lines.front().set_answers(from_user);
    lines.front().set_changes(lines.front().changes() && !lines.front().changed_files().empty());
  }
  AddNotice(credentials.Filter(absl::string_view(all).substr(own.size())), counter, lines);
  return lines;
}

std::string QuoteOutcome(const v1::ToolCall& call, const v1::Message& result, const DeclaredTools& declared,
                         CredentialFilter credentials) {
  constexpr size_t kResultBytes = 500;
  std::string brief;
  const Line line = QuoteCall(call, declared, credentials, brief);
  // Work on files shows in the files.
  if (!line.changes() || line.on_file() || line.command() || line.form() != storage::FORM_CALL) return "";
  const std::string all = TextOf(result);
  const absl::string_view own = absl::StripAsciiWhitespace(WithoutTrailingNotices(all));
  absl::StatusOr<Json> json = Json::Parse(own);
  std::string outcome;
  if (json.ok() && json->is_object()) {
    if (FindFailure(*json) || UnwrapOutput(own)) return "";
    WithholdCredentials(credentials, *json);
    const auto& fields = Declaration(call.name(), declared).fields();
    const Projection kept = Project(*json, std::vector(fields.begin(), fields.end()));
    outcome = Compact(kept.kept ? kept.json : *json, kResultBytes);
  } else if (own.size() <= kResultBytes && !FindFailure(own) && !SpeaksForUser(own) &&
             !(json.ok() && json->is_array())) {
    outcome = OneLine(credentials.Filter(own));
  }
  return outcome.empty() ? "" : absl::StrCat(call.name(), "(", line.text(), ") → ", outcome);
}

Line QuoteUnanswered(const v1::Message& reply, int index, const DeclaredTools& declared,
                     CredentialFilter& credentials) {
  std::string brief;
  Line line = QuoteCall(reply.tool_calls(index), declared, credentials, brief);
  line.set_sequence(reply.sequence());
  line.set_call_sequence(reply.sequence());
  line.set_after_speech(!IsBlank(TextOf(reply)));
  line.set_outcome("[no result]");
  line.set_changes(false);
  line.clear_read_files();
  line.clear_changed_files();
  return line;
}

}  // namespace contextd
