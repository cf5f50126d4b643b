#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/unicode.h"
#include "re2/re2.h"
#include "retrieval/text/sentences.h"
#include "service/cli/documents/converters.h"

// Poppler is under the GPL, so it is run and not linked. That also keeps a malformed file from crashing this process.
namespace contextd {
namespace {

// A line of prose that is shorter than this ended its paragraph.
constexpr size_t kFullLine = 45;
constexpr size_t kFullColumn = 20;

absl::StatusOr<std::string> RunPdfToText(const std::filesystem::path& file, const char* order) {
  std::array<int, 2> ends = {};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, "cannot run pdftotext");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  std::array<std::string, 7> words = {
      "pdftotext", "-q", order, "-enc", "UTF-8", std::filesystem::absolute(file).string(), "-"};
  std::array<char*, words.size() + 1> arguments = {};
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  pid_t child = 0;
  const int failure = posix_spawnp(&child, "pdftotext", &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  std::string text;
  std::string buffer(1 << 16, '\0');
  for (ssize_t size = 0; text.size() <= kMostUnpacked && (size = read(ends[0], buffer.data(), buffer.size())) > 0;)
    text.append(buffer, 0, size);
  close(ends[0]);
  if (failure != 0) return Invalid("reading a PDF needs pdftotext; install poppler-utils");
  int status = 0;
  waitpid(child, &status, 0);
  if (status != 0 || !IsUtf8(text)) return Invalid("it is damaged, has a password, or holds more than 64 MB of text");
  return text;
}

// Whether wide spaces mostly part long runs of words that go on in the next line. In a table they part short cells.
bool IsInColumns(absl::string_view page) {
  static const LazyRE2 kGap = {R"(\S {2,}\S)"};
  static const LazyRE2 kProse = {
      R"(\s*(?:\S+ ){3,}\S*[^\s.?!:] {2,}(?:\S+ ){2}.*|\s*\p{Han}\S{10,}[^\s。？！：] {2,}\S{8}.*)"};
  int prose = 0;
  int parted = 0;
  for (const absl::string_view line : Lines(page)) {
    parted += RE2::PartialMatch({line.data(), line.size()}, *kGap) ? 1 : 0;
    prose += RE2::FullMatch({line.data(), line.size()}, *kProse) ? 1 : 0;
  }
  return prose >= 3 && 2 * prose > parted;
}

// A page's lines are joined into paragraphs again. Where wide spaces part a line, it is a table's row.
std::string Reflowed(absl::string_view page, size_t full_line) {
  static const LazyRE2 kColumns = {R"((\S) {3,}(\S))"};
  static const LazyRE2 kItem = {R"(^(\d{1,2}[.)、]|[-•●▪◦]) +)"};
  std::string text;
  bool open = false;
  for (const absl::string_view spaced : Lines(page)) {
    std::string line(absl::StripAsciiWhitespace(spaced));
    const bool item = RE2::Replace(&line, *kItem, R"(\1 )");
    // Twice, since a cell of one character ends one match and starts the next.
    const bool row =
        RE2::GlobalReplace(&line, *kColumns, R"(\1 | \2)") + RE2::GlobalReplace(&line, *kColumns, R"(\1 | \2)") > 0;
    if (line.empty()) {
      open = false;
      continue;
    }
    if (open && !item && !row) {
      text.pop_back();
      if (size_t at = 0; !IsHan(NextCharacter(line, at)) && !absl::EndsWith(text, "-")) text += ' ';
    }
    absl::StrAppend(&text, line, "\n");
    open = !row && line.size() >= full_line;
  }
  return text;
}

}  // namespace

absl::StatusOr<Converted> ConvertPdf(const DocumentFile& file) {
  ASSIGN_OR_RETURN(const std::string laid_out, RunPdfToText(file.path, "-layout"));
  const std::vector<absl::string_view> pages = absl::StrSplit(laid_out, '\f');
  // Left to itself it follows the columns, and takes a table apart.
  ASSIGN_OR_RETURN(const std::string as_read,
                   std::ranges::any_of(pages, IsInColumns) ? RunPdfToText(file.path, "-q") : "");
  const std::vector<absl::string_view> in_order = absl::StrSplit(as_read, '\f');
  std::string text;
  for (size_t at = 0; at < pages.size(); ++at)
    text += at < in_order.size() && IsInColumns(pages[at]) ? Reflowed(in_order[at], kFullColumn)
                                                           : Reflowed(pages[at], kFullLine);
  if (text.empty()) return Invalid("it has no text; a scan needs OCR first");
  return Converted{.text = std::move(text)};
}

}  // namespace contextd
