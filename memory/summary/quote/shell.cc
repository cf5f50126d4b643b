#include "memory/summary/quote/shell.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/types/span.h"
#include "re2/re2.h"

namespace contextd {
namespace {

constexpr size_t kMostFiles = 20;
constexpr size_t kLongestPath = 300;

constexpr auto kPrinters = std::to_array<absl::string_view>({"cat", "head", "tail", "nl", "sed", "awk", "bat", "less"});
constexpr auto kChangers = std::to_array<absl::string_view>({"rm", "mv", "touch", "tee"});
constexpr auto kLookers =
    std::to_array<absl::string_view>({"cd", "cut", "echo", "fd", "find", "grep", "ls", "pwd", "rg", "sort", "tree",
                                      "uniq", "wc", "which", "xargs", "true"});
constexpr auto kGitLookers = std::to_array<absl::string_view>({"blame", "diff", "grep", "log", "ls-files", "show"});
// The first operand of these is a script.
constexpr auto kScripted = std::to_array<absl::string_view>({"sed", "awk", "perl"});

// One program with its arguments.
struct SimpleCommand {
  std::vector<std::string> words;
  // Where its output is redirected.
  std::vector<std::string> targets;
};

// Splits a command line where the shell would, and skips the bodies of here-documents.
class Splitter {
 public:
  explicit Splitter(absl::string_view text) : rest_(text) {}

  std::vector<SimpleCommand> Run() && {
    while (!rest_.empty()) {
      const char next = rest_.front();
      if (next == ' ' || next == '\t' || next == '\r') {
        rest_.remove_prefix(1);
      } else if (next == '<' || next == '>') {
        TakeRedirection();
      } else if (absl::StrContains("\n;|&()", next)) {
        rest_.remove_prefix(1);
        commands_.emplace_back();
        if (next == '\n') SkipHereDocument();
      } else if (next == '#') {
        SkipTo(rest_.find('\n'));
      } else if (std::string word = TakeWord(); !word.empty() && !IsDescriptor(word)) {
        commands_.back().words.push_back(std::move(word));
      }
    }
    return std::move(commands_);
  }

 private:
  void SkipTo(size_t at) { rest_.remove_prefix(std::min(at, rest_.size())); }

  // As the 2 of `2>log`, which has just been taken.
  bool IsDescriptor(const std::string& word) const {
    return (absl::StartsWith(rest_, "<") || absl::StartsWith(rest_, ">")) &&
           std::ranges::all_of(word, absl::ascii_isdigit);
  }

  std::string TakeWord() {
    std::string word;
    for (char quote = 0; !rest_.empty(); SkipTo(1)) {
      const char next = rest_.front();
      if (quote == 0 && absl::StrContains(" \t\r\n;|&()<>", next)) break;
      if (const size_t end = rest_.substr(0, kLongestPath).find(')');
          quote == 0 && absl::StartsWith(rest_, "$(") && end != absl::string_view::npos) {
        // What another command prints is not known, but a path may go on after it.
        rest_.remove_prefix(end);
        word += absl::StartsWith(rest_, ")/") ? "~" : "$";
      } else if (next == '\\' && quote != '\'' && rest_.size() > 1) {
        rest_.remove_prefix(1);
        if (rest_.front() != '\n') word += rest_.front();
      } else if (next == quote || (quote == 0 && (next == '\'' || next == '"'))) {
        quote = quote == 0 ? next : '\0';
      } else {
        word += next;
      }
    }
    return word;
  }

  void TakeRedirection() {
    const absl::string_view sign = rest_.substr(0, rest_.find_first_not_of("<>&-"));
    rest_.remove_prefix(sign.size());
    SkipTo(rest_.find_first_not_of(" \t"));
    std::string word = TakeWord();
    if (sign == "<<" || sign == "<<-") delimiter_ = word;
    if (sign == ">" || sign == ">>") commands_.back().targets.push_back(std::move(word));
  }

  void SkipHereDocument() {
    while (!delimiter_.empty() && !rest_.empty()) {
      const absl::string_view line = rest_.substr(0, rest_.find('\n'));
      SkipTo(line.size() + 1);
      if (absl::StripAsciiWhitespace(line) == delimiter_) delimiter_.clear();
    }
  }

  absl::string_view rest_;
  std::string delimiter_;
  std::vector<SimpleCommand> commands_{1};
};

// Options, counts, devices, variables and patterns are not files.
void AddIfPath(const std::string& word, std::vector<std::string>& files) {
  static const LazyRE2 kPath = {R"([\pL\d_./~][\pL\d_./~@+-]*)"};
  const bool is_path = word.size() <= kLongestPath && RE2::FullMatch(word, *kPath) &&
                       word.find_first_not_of("0123456789./") != std::string::npos && !absl::StartsWith(word, "/dev/");
  if (is_path && files.size() < kMostFiles && std::ranges::count(files, word) == 0) files.push_back(word);
}

bool IsInPlace(const std::string& option) {
  static const LazyRE2 kInPlace = {"-[a-zE]*i.*|--in-place.*"};
  return RE2::FullMatch(option, *kInPlace);
}

void AddFiles(const SimpleCommand& command, ShellFiles& files) {
  for (const std::string& target : command.targets) AddIfPath(target, files.changed);
  absl::Span<const std::string> words = command.words;
  while (!words.empty() && (words[0] == "sudo" || words[0] == "env" || absl::StrContains(words[0], '=')))
    words.remove_prefix(1);
  if (words.empty()) return;
  const std::string program = words[0].substr(words[0].rfind('/') + 1);
  const auto is_among = [&](const auto& programs) { return std::ranges::count(programs, program) > 0; };
  std::vector<std::string> operands;
  bool in_place = false;
  for (const std::string& word : words.subspan(1)) {
    in_place |= is_among(kScripted) && IsInPlace(word);
    if (!absl::StartsWith(word, "-")) operands.push_back(word);
  }
  // These two run other programs.
  const auto* const runs =
      std::ranges::find_if(words, [](const std::string& word) { return word.starts_with("-exec"); });
  if (program == "xargs" || (program == "find" && runs != words.end())) {
    const auto* const inner = std::find_if(program == "find" ? runs : words.begin() + 1, words.end(),
                                           [](const std::string& word) { return absl::ascii_isalpha(word[0]); });
    const auto* const end = words.end();
    files.only_looks &= inner == end || std::ranges::count(kLookers, *inner) > 0 ||
                        (std::ranges::count(kPrinters, *inner) > 0 && std::none_of(inner, end, IsInPlace));
  }
  files.only_looks &= !in_place && (program != "find" || std::ranges::count(words, "-delete") == 0);
  files.only_looks &= is_among(kPrinters) || is_among(kLookers) ||
                      (program == "git" && !operands.empty() && std::ranges::count(kGitLookers, operands[0]) > 0);
  if (is_among(kScripted) && !operands.empty()) operands.erase(operands.begin());
  if (program == "cp" && !operands.empty()) AddIfPath(operands.back(), files.changed);
  for (const std::string& operand : operands) {
    if (in_place || is_among(kChangers)) {
      AddIfPath(operand, files.changed);
    } else if (is_among(kPrinters) && command.targets.empty()) {
      AddIfPath(operand, files.read);
    }
  }
}

}  // namespace

ShellFiles FilesOfCommand(absl::string_view command) {
  ShellFiles files;
  for (SimpleCommand& each : Splitter(command).Run()) {
    std::erase(each.targets, "/dev/null");
    AddFiles(each, files);
  }
  return files;
}

}  // namespace contextd
