#include "memory/summary/transcript.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/time_zone.h"
#include "memory/summary/written.h"
#include "retrieval/text/blocks.h"

namespace contextd {
namespace {

using Group = absl::Span<const Line* const>;

constexpr absl::string_view kGap = "…";

// The first lines that make one entry: those of one message's speech, or a call and the parts of its result.
Group FirstGroup(Group lines) {
  size_t end = 1;
  while (end < lines.size() && lines[end]->sequence() == lines[0]->sequence() && !IsCall(*lines[end]) &&
         (lines[end]->speaker().empty() || (lines[end]->speaker() == lines[0]->speaker() && !lines[end]->opens())))
    ++end;
  return lines.first(end);
}

std::string Quotation(Group group) {
  const std::string words =
      absl::StrCat(Opens(*group.front()) ? "" : "… ", Words(group), group.back()->last() ? "" : " …");
  return Fenced(words);
}

std::string SpeechEntry(Group group) { return absl::StrCat(group.front()->speaker(), ": ", Quotation(group)); }

bool HasAllParts(Group group) { return group.back()->last() && std::ssize(group) == group.back()->position() + 1; }

std::string CallEntry(Group group) {
  const Line& call = *group.front();
  std::string entry = absl::StrCat(call.speaker(), "(", call.text(), ")");
  if (group.size() > 1 && IsSpeech(*group[1]))
    return absl::StrCat(entry, call.failed() ? " → failed: " : " → ", Quotation(group.subspan(1)));
  std::vector<absl::string_view> parts;
  if (!call.outcome().empty()) parts.push_back(call.outcome());
  for (const Line* part : group.subspan(1)) parts.push_back(part->text());
  if (parts.empty()) return entry;
  if (!call.has_parts()) return absl::StrCat(entry, call.failed() ? " → failed: " : " → ", call.outcome());
  if (!HasAllParts(group)) parts.push_back(kGap);
  return absl::StrCat(entry, " → {", absl::StrJoin(parts, ", "), "}");
}

std::string Entry(Group group) { return IsSpeech(*group.front()) ? SpeechEntry(group) : CallEntry(group); }

bool IsWhole(Group group) {
  if (IsCall(*group.front())) return group.size() > 1 && HasAllParts(group);
  return group.back()->last() && std::ssize(group) == group.back()->position() + 1;
}

// A call with nothing to show but its arguments.
bool IsBare(Group group) {
  return IsCall(*group.front()) && group.front()->on_file() && group.front()->outcome().empty() && group.size() == 1;
}

class Transcriber {
 public:
  explicit Transcriber(const TranscriptOptions& options) : options_(options), through_(options.first_sequence - 1) {}

  void Add(Group group) {
    const Line& first = *group.front();
    const bool gap = IsCall(first) ? SkipsToCall(first) : first.sequence() > through_ + 1;
    through_ = first.sequence();
    const bool same_day = AddDate(first);
    if (same_day && IsBare(group) && first.speaker() == run_of_) {
      entries_.back().pop_back();
      absl::StrAppend(&entries_.back(), "; ", first.text(), ")");
      // Which is one mark for all the gaps in the run.
      gap_in_run_ |= gap;
      return;
    }
    const bool marked_in_line = IsSpeech(first) && !Opens(first) && first.sequence() != options_.pinned;
    if ((gap && !marked_in_line) || gap_in_run_) MarkGap();
    gap_in_run_ = false;
    run_of_ = IsBare(group) ? first.speaker() : "";
    if (first.sequence() == options_.pinned) {
      entries_.push_back(absl::StrCat(first.speaker(), ": [the request that follows this summary]"));
    } else if (IsPerson(first) && std::ranges::binary_search(options_.standing, first.sequence())) {
      entries_.push_back(absl::StrCat(Entry(group), " [sent in full outside this summary]"));
    } else {
      entries_.push_back(Entry(group));
      if (first.long_original() && options_.names_originals && !IsWhole(group)) {
        const bool bare = IsCall(first) && first.outcome().empty() && group.size() == 1;
        absl::StrAppend(&entries_.back(), bare ? " →" : "", " [message ", first.sequence(), "]");
      }
    }
    ends_in_gap_ = IsSpeech(first) && !group.back()->last() && first.sequence() != options_.pinned;
  }

  std::vector<std::string> Finish() && {
    if (!entries_.empty() && (through_ < options_.last_sequence || gap_in_run_)) MarkGap();
    return std::move(entries_);
  }

 private:
  // The message that made the call leaves no gap unless it said something too.
  bool SkipsToCall(const Line& call) const {
    if (call.call_sequence() <= through_) return call.sequence() > through_ + 1;
    return call.after_speech() || call.call_sequence() > through_ + 1 || call.sequence() > call.call_sequence() + 1;
  }

  // Returns whether there was no need to.
  bool AddDate(const Line& line) {
    std::string date = DateLine(absl::FromUnixSeconds(line.time()), options_.zone);
    if (date == date_) return true;
    entries_.push_back(date_ = std::move(date));
    return false;
  }

  void MarkGap() {
    if (!ends_in_gap_) entries_.emplace_back(kGap);
  }

  const TranscriptOptions& options_;
  std::vector<std::string> entries_;
  int64_t through_;
  std::string date_;
  // The tool of the last entry, if more calls can join it.
  std::string run_of_;
  bool gap_in_run_ = false;
  bool ends_in_gap_ = false;
};

// One entry for each message, date and gap. `lines` are in order.
std::vector<std::string> Transcribe(absl::Span<const Line* const> lines, const TranscriptOptions& options) {
  // The place of the pinned message needs no mark if nothing comes after it.
  while (!lines.empty() && lines.back()->sequence() == options.pinned) lines.remove_suffix(1);
  Transcriber transcriber(options);
  for (Group group; !lines.empty(); lines.remove_prefix(group.size())) transcriber.Add(group = FirstGroup(lines));
  return std::move(transcriber).Finish();
}

}  // namespace

std::string Words(absl::Span<const Line* const> lines) {
  std::string words;
  for (size_t i = 0; i < lines.size(); ++i) {
    const bool joined = i > 0 && IdOf(*lines[i]) == IdOf(*lines[i - 1]) + 1;
    absl::StrAppend(&words, i > 0 && !joined ? " … " : "", joined ? lines[i]->text() : Said(*lines[i]));
  }
  return words;
}

std::string Cite(absl::Span<const Line* const> lines) {
  std::vector<std::string> entries;
  for (Group group; !lines.empty(); lines.remove_prefix(group.size()))
    entries.push_back(Entry(group = FirstGroup(lines)));
  return absl::StrJoin(entries, "\n");
}

bool ShowsWhole(const storage::Record& record, int64_t sequence) {
  int64_t id = sequence * kPositions;
  for (int at = static_cast<int>(LowerBound(record.lines(), id)); at < record.lines_size(); ++at) {
    const Line& line = record.lines(at);
    if (IdOf(line) != id++ || line.hidden()) return false;
    if (line.last()) return true;
  }
  return false;
}

std::vector<std::string> DigestEntries(const storage::Digest& digest, absl::Span<const Line* const> shown,
                                       TranscriptOptions options) {
  std::vector<std::string> entries;
  const int64_t last = options.last_sequence;
  const auto quote_through = [&](int64_t sequence) {
    const size_t count = std::ranges::upper_bound(shown, sequence, {}, &Line::sequence) - shown.begin();
    options.last_sequence = std::min(sequence, last);
    std::vector<std::string> quoted = Transcribe(shown.first(count), options);
    if (!quoted.empty()) entries.emplace_back("Abridged transcript:");
    std::ranges::move(quoted, std::back_inserter(entries));
    shown.remove_prefix(count);
    options.first_sequence = options.last_sequence + 1;
  };
  // A summary comes after whatever is still quoted of its messages, so that it has the last word on them.
  for (const storage::Summary& summary : digest.summaries()) {
    std::vector<std::string> written = WrittenEntries(summary);
    if (written.empty()) continue;
    quote_through(summary.last_sequence());
    std::ranges::move(written, std::back_inserter(entries));
  }
  quote_through(last);
  return entries;
}

std::string DigestBlock(const storage::Digest& digest, const storage::Window& window) {
  std::vector<const Line*> shown;
  for (const Line& line : digest.record().lines()) {
    if (!line.hidden()) shown.push_back(&line);
  }
  const std::vector<std::string> entries = DigestEntries(digest, shown,
                                                         {.zone = ZoneNamed(digest.record().time_zone()),
                                                          .pinned = window.pinned(),
                                                          .standing = window.standing(),
                                                          .last_sequence = window.folded_through(),
                                                          .names_originals = digest.record().names_originals()});
  return entries.empty() ? "" : Block(Label::kSummary, absl::StrJoin(entries, "\n"));
}

}  // namespace contextd
