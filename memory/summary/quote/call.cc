#include "memory/summary/quote/call.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/unicode.h"
#include "memory/session/message.h"
#include "memory/summary/quote/compact.h"
#include "memory/summary/quote/outcome.h"
#include "memory/summary/quote/result.h"
#include "re2/re2.h"
#include "retrieval/text/cues.h"
#include "retrieval/text/sentences.h"

namespace contextd {
namespace {

constexpr size_t kArgumentBytes = 200;
constexpr size_t kAllArgumentsBytes = 600;
constexpr size_t kTodoListBytes = 4000;
constexpr size_t kMostFiles = 20;
// A result up to this size is quoted whole in its call's line.
constexpr size_t kShortResult = 200;
// No more of a result that is not JSON is read.
constexpr size_t kTextBytes = 64 << 10;

bool IsBulky(const Json& value) {
  return value.is_string() && (value.text.size() > kArgumentBytes || absl::StrContains(value.text, '\n'));
}

bool NamesFile(const Json& argument) {
  static const LazyRE2 kName = {"(?i)^(?:target_?|notebook_?|absolute_?)?(?:file_?(?:path|name)?|path)$"};
  return argument.is_string() && !IsBulky(argument) && RE2::FullMatch(argument.key, *kName);
}

// The files that a patch names in its headers.
std::vector<std::string> PatchedFiles(absl::string_view text) {
  static const LazyRE2 kHeader = {R"((?m)^(?:\*\*\* \w+ File: |\+\+\+ b/)(\S.*)$)"};
  std::vector<std::string> files;
  re2::StringPiece rest(text.data(), text.size());
  for (std::string file; files.size() < kMostFiles && RE2::FindAndConsume(&rest, *kHeader, &file);)
    files.push_back(FirstWords(file, kArgumentBytes));
  return files;
}

// A todo item's text is its first string that is not its state or the like.
const Json* TextOfItem(const Json& item) {
  const auto text = std::ranges::find_if(item.items, [](const Json& member) {
    return member.is_string() && member.key != "status" && member.key != "id" && member.key != "priority";
  });
  return text == item.items.end() ? nullptr : &*text;
}

// The list that a todo or plan tool takes, whose items each have a text and a state of progress.
const Json* FindTodoList(const std::string& tool, const Json& arguments) {
  static const LazyRE2 kName = {"(?i)to_?do|plan|task|step|checklist"};
  const auto is_item = [](const Json& item) {
    return HasCue(item["status"].text, Cue::kProgress) && TextOfItem(item) != nullptr;
  };
  const auto found = std::ranges::find_if(arguments.items, [&](const Json& argument) {
    return argument.is_array() && !argument.items.empty() && RE2::PartialMatch(tool + argument.key, *kName) &&
           std::ranges::all_of(argument.items, is_item);
  });
  return found == arguments.items.end() ? nullptr : &*found;
}

// Each item's fields are its state and its text.
void QuoteTodoList(const Json& list, Line& line) {
  std::vector<std::string> items;
  size_t bytes = 0;
  for (const Json& item : list.items) {
    storage::Field& field = *line.add_fields();
    field.set_key(item["status"].text);
    field.set_value(FirstWords(TextOfItem(item)->text, 2 * kArgumentBytes));
    bytes += items.emplace_back(absl::StrCat(field.key(), ": ", Quoted(field.value()))).size();
    if (bytes < kTodoListBytes) continue;
    items.emplace_back("…");
    break;
  }
  line.set_text(absl::StrCat(FirstWords(list.key, kArgumentBytes), ": [", absl::StrJoin(items, ", "), "]"));
  line.set_todo_list(true);
  line.set_worth(worth::kTodoList);
}

void AddFile(const std::string& key, const std::string& path, Line& line) {
  storage::Field& field = *line.add_fields();
  field.set_key(key);
  field.set_value(path);
  field.set_identifies(true);
  line.set_on_file(true);
}

// A call on a file is known by its path, and any other by its short arguments.
void QuoteArguments(const Json& arguments, Line& line) {
  const bool has_file = std::ranges::any_of(arguments.items, NamesFile);
  const auto is_content = [](const Json& each) { return IsBulky(each) || HasCue(each.key, Cue::kContentArgument); };
  const bool writes = has_file && std::ranges::any_of(arguments.items, is_content);
  std::vector<std::string> shown;
  size_t bytes = 0;
  for (const Json& argument : arguments.items) {
    const std::vector<std::string> patched = PatchedFiles(argument.text);
    if (NamesFile(argument)) AddFile(argument.key, argument.text, line);
    for (const std::string& file : patched) AddFile("file", file, line);
    const bool leads = &argument == arguments.items.data();
    if (!patched.empty()) {
      shown.push_back(absl::StrCat("… ", absl::StrJoin(patched, " … "), " …"));
      line.set_changes(true);
    } else if (NamesFile(argument) || (!writes && bytes < kAllArgumentsBytes && (leads || !IsBulky(argument)))) {
      bytes += shown.emplace_back(CompactMember(argument.key, argument, kArgumentBytes)).size();
    }
  }
  if (shown.size() < arguments.items.size()) shown.emplace_back("…");
  line.set_text(absl::StrJoin(shown, ", "));
  line.set_changes(line.changes() || writes);
  if (!line.on_file()) AddFields(arguments, line);
}

Line QuoteCall(const std::string& name, const v1::ToolCall* call, CredentialFilter& credentials) {
  Line line;
  line.set_kind(storage::LINE_KIND_CALL);
  line.set_speaker(name);
  line.set_changes(HasCue(name, Cue::kChangingTool) && !HasCue(name, Cue::kReadingTool));
  absl::StatusOr<Json> arguments = Json::Parse(call != nullptr ? call->arguments_json() : "");
  if (!arguments.ok() || !arguments->is_object()) {
    line.set_text(call != nullptr && IsBlank(call->arguments_json()) ? "" : "…");
  } else {
    WithholdCredentials(credentials, *arguments);
    if (const Json* list = FindTodoList(name, *arguments)) {
      QuoteTodoList(*list, line);
      line.set_changes(false);
      return line;
    }
    QuoteArguments(*arguments, line);
  }
  line.set_worth(line.changes() ? worth::kChange : worth::kCall);
  return line;
}

void QuoteText(absl::string_view text, Line& line) {
  const bool is_short = text.size() <= kShortResult && !absl::StrContains(text, '\n');
  // "The file has been updated" adds nothing to a line that does not say that it failed.
  const bool routine = line.todo_list() || (line.on_file() && line.changes());
  const std::string opening = FirstWords(text, kShortResult);
  if (routine && (HasCue(opening, Cue::kSetback) || HasCue(opening, Cue::kNegation))) {
    line.set_outcome(opening);
    line.set_changes(false);
  } else if (is_short && !routine) {
    line.set_outcome(text.empty() ? "[empty]" : std::string(text));
  } else if (!routine && !line.on_file()) {
    line.set_outcome(LastErrorLine(text));
    line.set_long_original(true);
  }
}

}  // namespace

LineList QuoteExchange(const v1::Message* reply, const storage::LogEntry& result, CredentialFilter& credentials) {
  const storage::CallRef& call = result.call();
  LineList lines = {QuoteCall(call.name(), reply != nullptr ? &reply->tool_calls(call.index()) : nullptr, credentials)};
  Line& line = lines.front();
  line.set_sequence(result.message().sequence());
  line.set_call_sequence(call.sequence());
  line.set_after_speech(reply != nullptr && !IsBlank(TextOf(*reply)));

  const std::string whole = TextOf(result.message());
  absl::StatusOr<Json> json = Json::Parse(whole);
  // The text of a file is not a record, even when it is JSON.
  const bool structured = json.ok() && !IsScalar(*json) && (!line.on_file() || whole.size() <= kShortResult);
  if (structured) WithholdCredentials(credentials, *json);
  const std::string text = structured ? "" : credentials.Filter(absl::StripAsciiWhitespace(Prefix(whole, kTextBytes)));
  const std::optional<std::string> error = structured ? FindFailure(*json) : FindFailure(text);
  if (error || result.message().is_error()) {
    line.set_failed(true);
    line.set_outcome(error.value_or(structured ? Compact(*json, kShortResult) : FirstErrorLine(text)));
    line.set_long_original(whole.size() > 2 * kShortResult);
    line.set_worth(line.changes() ? worth::kFailure : (worth::kFailure + worth::kCall) / 2);
    line.set_todo_list(false);
  } else if (structured) {
    QuoteResult(*json, lines);
  } else {
    QuoteText(text, line);
  }
  return lines;
}

Line QuoteUnanswered(const v1::Message& reply, int index, CredentialFilter& credentials) {
  Line line = QuoteCall(reply.tool_calls(index).name(), &reply.tool_calls(index), credentials);
  line.set_sequence(reply.sequence());
  line.set_call_sequence(reply.sequence());
  line.set_after_speech(!IsBlank(TextOf(reply)));
  line.set_outcome("[no result]");
  line.set_changes(false);
  return line;
}

}  // namespace contextd
