#include "memory/summary/quote/tool_use.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "memory/summary/quote/shell.h"
#include "re2/re2.h"
#include "retrieval/meaning/tools.h"
#include "retrieval/text/cues.h"
#include "retrieval/text/sentences.h"

namespace contextd {
namespace {

constexpr size_t kShortBytes = 200;
constexpr size_t kMostPatched = 50;

bool NamesFile(const Json& argument) {
  static const LazyRE2 kName = {"(?i)(?:target|notebook|absolute|relative)?_?(?:file_?(?:path|name)?|path)|uri"};
  return argument.is_string() && !argument.text.empty() && !IsBulky(argument) && RE2::FullMatch(argument.key, *kName) &&
         (argument.key != "uri" || absl::StartsWith(argument.text, "file:"));
}

// One word under this name is more likely a tool's own verb, such as "view".
bool IsCommand(const Json& argument) {
  static const LazyRE2 kName = {"(?i)(?:shell_?|bash_?)?(?:commands?|cmd)(?:_?line)?"};
  return RE2::FullMatch(argument.key, *kName) && (argument.is_array() || absl::StrContains(argument.text, ' '));
}

bool IsTodoList(const std::string& tool, const Json& argument) {
  static const LazyRE2 kName = {"(?i)to_?do|plan|task|step|checklist"};
  const auto is_item = [](const Json& item) { return !StateOfTodo(item).empty() && TextOfTodo(item) != nullptr; };
  return argument.is_array() && !argument.items.empty() && RE2::PartialMatch(tool + argument.key, *kName) &&
         std::ranges::all_of(argument.items, is_item);
}

bool IsContent(const Json& argument) { return IsBulky(argument) || HasCue(argument.key, Cue::kContentArgument); }

// A search names a file or a folder too, and returns only scattered lines.
bool IsQuery(const Json& argument) {
  static const LazyRE2 kName = {"(?i)pattern|query|regex|glob"};
  return RE2::PartialMatch(argument.key, *kName);
}

std::string FileOfHeader(absl::string_view line) {
  static const LazyRE2 kHeader = {R"((?:\*\*\* (?:\w+ File|Move to): |\+\+\+ b/)(\S[^\t\r]{0,300}).*)"};
  std::string file;
  if (absl::StartsWith(line, "*** ") || absl::StartsWith(line, "+++ "))
    RE2::FullMatch({line.data(), line.size()}, *kHeader, &file);
  return file;
}

std::string TextOfArgument(const Json& argument) { return argument.is_array() ? CommandLine(argument) : argument.text; }

std::string AfterPatch(absl::string_view patch) {
  std::vector<absl::string_view> lines;
  for (absl::string_view line : Lines(patch)) {
    if (absl::StartsWith(line, "@@")) {
      lines.emplace_back("…");
    } else if (!FileOfHeader(line).empty() || absl::ConsumePrefix(&line, "+") || absl::ConsumePrefix(&line, " ") ||
               line.empty()) {
      lines.push_back(line);
    }
  }
  return absl::StrJoin(lines, "\n");
}

void AddNewTexts(const Json& value, std::vector<absl::string_view>& texts) {
  static const LazyRE2 kOld = {"(?i)^(?:old|search|find|before|from)|description|explanation|instruction|reason"};
  if (RE2::PartialMatch(value.key, *kOld)) return;
  if (value.is_string() && IsContent(value)) texts.push_back(value.text);
  for (const Json& item : value.items) AddNewTexts(item, texts);
}

const Json* FindArgument(const Json& arguments, absl::FunctionRef<bool(const Json&)> matches) {
  const auto found = std::ranges::find_if(arguments.items, matches);
  return found == arguments.items.end() ? nullptr : &*found;
}

void AddCommand(const Json& command, ToolUse& use) {
  use.command = &command;
  ShellFiles files = FilesOfCommand(CommandLine(command));
  use.searches = files.only_looks && files.read.empty() && files.changed.empty();
  use.read = std::move(files.read);
  use.changed = std::move(files.changed);
}

ToolUse DeclaredUse(const storage::DeclaredTool& declared, const Json& arguments) {
  const v1::ToolKind kind = declared.kind();
  const Json* subject = FindArgument(arguments, [&](const Json& each) {
    if (!declared.argument().empty()) return each.key == declared.argument();
    if (kind == v1::TOOL_KIND_SETS_TODOS) return each.is_array();
    return kind == v1::TOOL_KIND_RUNS_COMMAND ? IsCommand(each) : NamesFile(each);
  });
  if (subject == nullptr && declared.argument().empty() && !arguments.items.empty()) subject = arguments.items.data();
  ToolUse use;
  if (subject == nullptr || kind == v1::TOOL_KIND_OTHER) return use;
  if (kind == v1::TOOL_KIND_SETS_TODOS) {
    use.todos = subject;
  } else if (kind == v1::TOOL_KIND_RUNS_COMMAND) {
    AddCommand(*subject, use);
  } else if (subject->is_string() && !IsBulky(*subject)) {
    use.paths = {subject};
    (kind == v1::TOOL_KIND_READS_FILE ? use.read : use.changed).push_back(subject->text);
  }
  return use;
}

}  // namespace

const storage::DeclaredTool& Declaration(const std::string& tool, const DeclaredTools& declared) {
  const auto said = std::ranges::lower_bound(declared, tool, {}, &storage::DeclaredTool::name);
  return said != declared.end() && said->name() == tool ? *said : storage::DeclaredTool::default_instance();
}

bool OnlyReads(const std::string& tool, const DeclaredTools& declared) {
  const storage::DeclaredTool& said = Declaration(tool, declared);
  if (said.has_read_only()) return said.read_only();
  if (said.kind() != v1::TOOL_KIND_UNSPECIFIED && said.kind() != v1::TOOL_KIND_OTHER)
    return said.kind() == v1::TOOL_KIND_READS_FILE;
  return EffectOfName(tool) == ToolEffect::kReads;
}

ToolUse FindToolUse(const std::string& tool, const Json& arguments, const DeclaredTools& declared) {
  if (const storage::DeclaredTool& said = Declaration(tool, declared); said.kind() != v1::TOOL_KIND_UNSPECIFIED)
    return DeclaredUse(said, arguments);
  ToolUse use{.todos = FindArgument(arguments, [&](const Json& each) { return IsTodoList(tool, each); })};
  if (use.todos != nullptr) return use;
  for (const Json& argument : arguments.items) {
    if (NamesFile(argument)) use.paths.push_back(&argument);
  }
  const Json* command = FindArgument(arguments, IsCommand);
  if (use.paths.empty()) {
    use.patch = FindArgument(arguments, [](const Json& each) { return !PatchHeaders(TextOfArgument(each)).empty(); });
  }
  if (use.patch != nullptr) {
    const std::string patch = TextOfArgument(*use.patch);
    for (const absl::string_view header : PatchHeaders(patch)) use.changed.push_back(FileOfHeader(header));
  } else if (command != nullptr) {
    use.paths.clear();
    AddCommand(*command, use);
  } else if (FindArgument(arguments, IsQuery) != nullptr) {
    use.searches = OnlyReads(tool, declared);
  } else {
    const storage::DeclaredTool& said = Declaration(tool, declared);
    const bool acts = said.has_read_only() ? !said.read_only() : EffectOfName(tool) == ToolEffect::kChanges;
    const bool changes = FindArgument(arguments, IsContent) != nullptr || (acts && arguments["command"].text != "view");
    for (const Json* path : use.paths) (changes ? use.changed : use.read).push_back(path->text);
  }
  return use;
}

bool IsBulky(const Json& value) {
  return value.is_string() && (value.text.size() > kShortBytes || absl::StrContains(value.text, '\n'));
}

std::string CommandLine(const Json& command) {
  const std::vector<Json>& words = command.items;
  if (words.empty()) return command.text;
  // As in ["bash", "-lc", "…"].
  if (words.size() == 3 && absl::StartsWith(words[1].text, "-") && absl::EndsWith(words[0].text, "sh"))
    return words[2].text;
  return absl::StrJoin(words, command.key == "commands" ? "\n" : " ",
                       [](std::string* out, const Json& word) { *out += word.text; });
}

std::string WrittenText(const ToolUse& use, const Json& arguments) {
  if (use.patch != nullptr) return AfterPatch(TextOfArgument(*use.patch));
  if (use.command != nullptr) return IsBulky(*use.command) ? CommandLine(*use.command) : "";
  std::vector<absl::string_view> texts;
  AddNewTexts(arguments, texts);
  return absl::StrJoin(texts, "\n…\n");
}

std::vector<absl::string_view> PatchHeaders(absl::string_view text) {
  std::vector<absl::string_view> headers;
  for (const absl::string_view line : Lines(text)) {
    if (headers.size() < kMostPatched && !FileOfHeader(line).empty()) headers.push_back(line);
  }
  return headers;
}

const Json* TextOfTodo(const Json& item) {
  if (item.is_string()) return &item;
  return FindArgument(item, [](const Json& member) {
    return member.is_string() && member.key != "id" && member.key != "priority" && !HasCue(member.text, Cue::kProgress);
  });
}

std::string StateOfTodo(const Json& item) {
  for (const Json& member : item.items) {
    if (member.is_string() && HasCue(member.text, Cue::kProgress)) return member.text;
    if (member.type == Json::Type::kBool && HasCue(member.key, Cue::kFinished))
      return member.text == "true" ? member.key : "open";
  }
  return "";
}

bool IsSameFile(absl::string_view a, absl::string_view b) {
  a = absl::StripPrefix(a, "./");
  b = absl::StripPrefix(b, "./");
  if (a.size() < b.size()) std::swap(a, b);
  return absl::ConsumeSuffix(&a, b) && (a.empty() || a.back() == '/' || a.back() == '\\');
}

}  // namespace contextd
