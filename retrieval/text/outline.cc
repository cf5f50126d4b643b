#include "retrieval/text/outline.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/matches.h"
#include "re2/re2.h"
#include "retrieval/text/sentences.h"

namespace contextd {
namespace {

// A line in bold type ranks below every marked heading.
constexpr int kBoldLevel = 7;
constexpr size_t kLongestHeading = 200;
// Context may add this share to a chunk.
constexpr int kChunksPerContext = 2;

// 0 for a line that is no heading.
int HeadingLevel(absl::string_view line, absl::string_view next) {
  static const LazyRE2 kUnderline = {R"(^(?:={3,}|-{3,})\s*$)"};
  static const LazyRE2 kBold = {R"(^\*\*[^*]+\*\*[:：]?$)"};
  if (line.size() > kLongestHeading) return 0;
  const size_t marks = line.find_first_not_of('#');
  if (marks > 0 && marks < kBoldLevel && line[marks] == ' ') return static_cast<int>(marks);
  if (Matches(next, kUnderline)) return next.front() == '=' ? 1 : 2;
  return Matches(line, kBold) ? kBoldLevel : 0;
}

bool IsRow(absl::string_view line) { return absl::StartsWith(line, "|") || absl::StrContains(line, " | "); }

// A full stop may belong to an abbreviation or an ordinal, in any language. It ends no sentence if what follows cannot
// open one, if the word before it is a small number or has no vowel, or if a short word is followed by another
// abbreviation. Returns for each sentence whether it runs on into the next.
std::vector<bool> RunsOn(const std::vector<absl::string_view>& sentences) {
  static const LazyRE2 kLowerCase = {R"(^\p{Ll})"};
  static const LazyRE2 kCannotOpen = {R"(^[\d§(])"};
  static const LazyRE2 kNoWord = {R"((?:^|[\s(])(?:\d{1,2}|[A-Z]?[b-df-hj-np-tv-xz]{1,4})\.$)"};
  static const LazyRE2 kShortWord = {R"((?:^|[\s.(])\pL{1,7}\.$)"};
  static const LazyRE2 kBeforeFigure = {R"(^\pL+\. \d)"};
  std::vector<bool> runs_on(sentences.size());
  // Some people write without capitals.
  const bool has_capitals = !Matches(sentences.front(), kLowerCase);
  for (size_t at = sentences.size() - 1; at-- > 0;) {
    const absl::string_view next = sentences[at + 1];
    const bool abbreviation_follows =
        (runs_on[at + 1] && !absl::StrContains(next, ' ')) || Matches(next, kBeforeFigure);
    const bool continues =
        Matches(next, kCannotOpen) || (has_capitals && Matches(next, kLowerCase)) || abbreviation_follows;
    runs_on[at] = Matches(sentences[at], kNoWord) || (continues && Matches(sentences[at], kShortWord));
  }
  return runs_on;
}

class Outliner {
 public:
  Outliner(int longest, const TokenCounter& counter) : longest_(longest), counter_(counter) {}

  std::vector<OutlinePiece> Run(absl::string_view text) && {
    const std::vector<absl::string_view> lines = Lines(text);
    for (size_t at = 0; at < lines.size(); ++at) {
      const absl::string_view line = absl::StripAsciiWhitespace(lines[at]);
      if (line.empty()) {
        header_.clear();
        continue;
      }
      if (absl::StartsWith(line, "```")) in_code_ = !in_code_;
      AddLine(line, at + 1 < lines.size() ? lines[at + 1] : "", /*indented=*/absl::ascii_isblank(lines[at].front()));
    }
    EndProcedure();
    return std::move(pieces_);
  }

 private:
  void AddLine(absl::string_view line, absl::string_view next, bool indented) {
    static const LazyRE2 kStep = {R"(^(?:(?i:step )?\d{1,2}(?:[.):] |[、．）])|第.{1,2}步))"};
    static const LazyRE2 kBullet = {R"(^[-*+•] )"};
    static const LazyRE2 kRule = {R"(^[-=|: ]+$)"};
    static const LazyRE2 kLeadIn = {R"([:：]\**$)"};
    const size_t place = pieces_.size();
    const bool step = !in_code_ && Matches(line, kStep);
    const bool item = step || Matches(line, kBullet);
    if (!step && !indented && !in_code_) EndProcedure();
    if (!item && !indented) lead_in_.reset();
    if (!IsRow(line)) header_.clear();
    if (const int level = in_code_ || item || IsRow(line) || Matches(line, kRule) ? 0 : HeadingLevel(line, next);
        level > 0) {
      while (!headings_.empty() && headings_.back().first >= level) headings_.pop_back();
      Add(line, /*laid_out=*/true);
      pieces_.back().heading = true;
      headings_.emplace_back(level, place);
    } else if (IsRow(line) && !item) {
      Add(line, /*laid_out=*/true);
      if (header_.empty() || (header_.size() == 1 && Matches(line, kRule))) header_.push_back(place);
    } else {
      if (step && !procedure_) procedure_ = lead_in_.value_or(place);
      AddSentences(line, item || in_code_);
      if (!item && !indented && Matches(line, kLeadIn)) lead_in_ = pieces_.size() - 1;
    }
  }

  void AddSentences(absl::string_view line, bool laid_out) {
    const std::vector<absl::string_view> sentences = Sentences(line);
    const std::vector<bool> runs_on = RunsOn(sentences);
    for (size_t at = 0, first = 0; at < sentences.size(); ++at) {
      if (!runs_on[at]) Add(Spanning(sentences[std::exchange(first, at + 1)], sentences[at]), laid_out);
    }
  }

  void Add(absl::string_view text, bool laid_out) {
    for (const absl::string_view part :
         counter_.Fits(text, longest_) ? std::vector{text} : Chunks(text, longest_, counter_)) {
      OutlinePiece piece{.text = part, .first = pieces_.size(), .last = pieces_.size(), .laid_out = laid_out};
      for (const auto& [level, place] : headings_) piece.context.push_back(place);
      piece.context.insert(piece.context.end(), header_.begin(), header_.end());
      if (lead_in_) piece.context.push_back(*lead_in_);
      pieces_.push_back(std::move(piece));
    }
  }

  void EndProcedure() {
    for (size_t at = procedure_.value_or(pieces_.size()); at < pieces_.size(); ++at) {
      pieces_[at].first = procedure_.value_or(at);
      pieces_[at].last = pieces_.size() - 1;
    }
    procedure_.reset();
  }

  const int longest_;
  const TokenCounter& counter_;
  std::vector<OutlinePiece> pieces_;
  // Levels and places.
  std::vector<std::pair<int, size_t>> headings_;
  std::vector<size_t> header_;
  std::optional<size_t> lead_in_;
  std::optional<size_t> procedure_;
  bool in_code_ = false;
};

}  // namespace

std::vector<OutlinePiece> Outline(absl::string_view text, int longest, const TokenCounter& counter) {
  return Outliner(longest, counter).Run(text);
}

std::vector<std::string> ChunksInContext(absl::string_view text, int least, int most, const TokenCounter& counter) {
  const std::vector<OutlinePiece> pieces = Outline(text, most, counter);
  std::vector<absl::string_view> units;
  for (size_t at = 0; at < pieces.size(); ++at) {
    const size_t start = at;
    // A heading stays with what follows it.
    const auto extend = [&](size_t end) {
      if (end < pieces.size() && counter.Fits(Spanning(pieces[start].text, pieces[end].text), most)) at = end;
    };
    if (pieces[at].heading) extend(at + 1);
    if (pieces[at].last > at && pieces[at].first == at) extend(pieces[at].last);
    units.push_back(Spanning(pieces[start].text, pieces[at].text));
  }
  std::vector<std::string> chunks;
  for (const absl::string_view chunk : EvenChunks(units, least, most, counter)) {
    const auto first = std::ranges::partition_point(
        pieces, [&](const OutlinePiece& piece) { return piece.text.data() < chunk.data(); });
    std::string context;
    for (const size_t place : first->context) absl::StrAppend(&context, pieces[place].text, "\n");
    if (!counter.Fits(context, most / kChunksPerContext)) context.clear();
    // A line between a header and its rows would end the table.
    const bool gap = !context.empty() && !IsRow(first->text) && &pieces[first->context.back()] + 1 != &*first;
    chunks.push_back(absl::StrCat(context, gap ? "…\n" : "", chunk));
  }
  return chunks;
}

}  // namespace contextd
