#include "memory/summary/said.h"

#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "base/erase_if.h"
#include "memory/summary/quote/speech.h"

namespace contextd {
namespace {

constexpr int kLongText = 300;
// For a speaker's label and the end of its line.
constexpr int kLabelTokens = 4;

// How fast each ages. Past the allowance, the oldest by this measure goes first.
constexpr double kTakenUp = 0.2;
constexpr double kClosingOrReport = 1;
constexpr double kOnTheWay = 2.5;

// The end of the lines that make one text with `start`.
size_t EndOfText(const LineList& lines, size_t start) {
  size_t end = start + 1;
  while (end < lines.size() && lines[end].sequence() == lines[start].sequence() && !lines[end].opens() &&
         lines[end].kind() == lines[start].kind() && IsSpeech(lines[end]))
    ++end;
  return end;
}

// A lead-in stays with what it introduces, a list with its items, and a block of code with its end.
size_t EndOfParagraph(const LineList& lines, size_t start, size_t last) {
  bool fenced = false;
  bool in_list = false;
  for (size_t at = start; at + 1 < last; ++at) {
    const absl::string_view said = Said(lines[at]);
    if (absl::StartsWith(said, "```") && !absl::StrContains(said, '\n')) fenced = !fenced;
    in_list |= lines[at].item();
    const Line& next = lines[at + 1];
    const bool indented = absl::StrContains(next.text().substr(0, next.text().size() - Said(next).size()), "\n ");
    if (StartsParagraph(next) && !fenced && !Introduces(lines[at]) && !(in_list && (next.item() || indented)))
      return at + 1;
  }
  return last;
}

struct Paragraph {
  size_t start = 0;
  size_t end = 0;
  double age = 0;
};

bool IsOutcome(const Line& line) {
  if (!IsCall(line) || line.todo_list() || line.on_file() || line.form() != storage::FORM_CALL) return false;
  return line.changes() || (line.command() && line.read_files().empty());
}

// Newest first.
std::vector<Paragraph> Paragraphs(const LineList& lines) {
  std::vector<Paragraph> paragraphs;
  for (size_t start = 0, end = 0; start < lines.size(); start = end) {
    end = EndOfText(lines, start);
    const Line& first = lines[start];
    if (!IsAssistant(first) && first.kind() != storage::LINE_KIND_REPORT && !IsOutcome(first)) continue;
    const bool answered = end < lines.size() && lines[end].sequence() == first.sequence() + 1;
    // An agent without tools ends each reply in a command, which the call's own line quotes.
    const bool commands = answered && IsCall(lines[end]) && lines[end].speaker() == "shell";
    size_t last = end;
    for (size_t at = start; commands && at < last; ++at) last = absl::StartsWith(Said(lines[at]), "```") ? at : last;
    const bool closes =
        !commands && std::any_of(lines.begin() + static_cast<ptrdiff_t>(start),
                                 lines.begin() + static_cast<ptrdiff_t>(end), std::mem_fn(&Line::closing));
    double speed = closes || first.kind() == storage::LINE_KIND_REPORT ? kClosingOrReport : kOnTheWay;
    if (answered && IsPerson(lines[end]) && lines[end].takes_up()) speed = kTakenUp;
    const double age = speed * static_cast<double>(1 + lines.back().sequence() - first.sequence());
    for (size_t at = start; at < last; at = paragraphs.back().end)
      paragraphs.push_back({at, EndOfParagraph(lines, at, last), age});
  }
  std::ranges::stable_sort(paragraphs, {}, &Paragraph::age);
  return paragraphs;
}

int TokensOf(absl::Span<const int> sizes, size_t start, size_t end) {
  return std::accumulate(&sizes[start], &sizes[end - 1] + 1, 0);
}

void Add(size_t start, size_t end, int tokens, Whole& whole) {
  for (size_t at = start; at < end; ++at) whole.lines.push_back(at);
  whole.tokens += tokens;
}

}  // namespace

void DropRepeatedNotices(LineList& lines) {
  // A harness that has sent a notice so often will send it again when it applies.
  constexpr size_t kRoutine = 3;
  // Past so many, what one tool or the harness gives counts as a report. A long text counts as several.
  constexpr size_t kMostOfOneTool = 6;
  constexpr size_t kMostNotices = 24;
  constexpr size_t kUsualBytes = 8 << 10;
  absl::flat_hash_map<std::string, std::vector<std::pair<size_t, size_t>>> copies;
  absl::flat_hash_map<std::string, size_t> given;
  for (size_t start = 0, end = 0; start < lines.size(); start = end) {
    end = EndOfText(lines, start);
    const bool of_call = start > 0 && lines[start].speaker().empty();
    if (lines[start].kind() != storage::LINE_KIND_GIVEN || (of_call && lines[start - 1].answers())) continue;
    std::string text;
    for (size_t at = start; at < end; ++at) text += lines[at].text();
    auto& same = copies[text];
    same.emplace_back(start, end);
    if (same.size() > 1) continue;
    size_t& count = given[of_call ? lines[start - 1].speaker() : ""];
    for (size_t at = start; at < end && count >= (of_call ? kMostOfOneTool : kMostNotices); ++at)
      lines[at].set_kind(storage::LINE_KIND_REPORT);
    count += 1 + (text.size() / kUsualBytes);
  }
  absl::flat_hash_set<int64_t> gone;
  for (auto& [text, same] : copies) {
    if (same.size() < kRoutine || lines[same.back().first].speaker().empty()) same.pop_back();
    for (const auto& [start, end] : same) {
      for (size_t at = start; at < end; ++at) gone.insert(IdOf(lines[at]));
    }
  }
  const auto is_gone = [&](int64_t id) { return gone.contains(id); };
  std::erase_if(lines, [&](const Line& line) { return is_gone(IdOf(line)); });
  for (Line& line : lines) EraseIf(*line.mutable_needs(), is_gone);
}

Whole GivenLines(const LineList& lines, absl::Span<const int> sizes, int long_texts) {
  std::vector<std::pair<size_t, size_t>> texts;
  for (size_t start = 0, end = 0; start < lines.size(); start = end) {
    end = EndOfText(lines, start);
    if (IsGiven(lines[start])) texts.emplace_back(start, end);
  }
  Whole whole;
  std::ranges::reverse(texts);
  for (const auto& [start, end] : texts) {
    const int tokens = TokensOf(sizes, start, end);
    if (tokens == 0 || (tokens >= kLongText && tokens > long_texts)) continue;
    long_texts -= tokens >= kLongText ? tokens : 0;
    Add(start, end, tokens + kLabelTokens, whole);
  }
  return whole;
}

Whole ConcludedLines(const LineList& lines, absl::Span<const int> sizes, int allowance) {
  Whole whole;
  absl::flat_hash_set<absl::string_view> calls;
  for (const auto& [start, end, age] : Paragraphs(lines)) {
    const int tokens = TokensOf(sizes, start, end) + (Opens(lines[start]) ? kLabelTokens : 0);
    // The newest run of a command says where it stands.
    if (sizes[start] == 0 || (lines[start].command() && !calls.insert(lines[start].text()).second)) continue;
    if (whole.tokens + tokens <= allowance) Add(start, end, tokens, whole);
  }
  return whole;
}

}  // namespace contextd
