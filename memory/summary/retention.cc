#include "memory/summary/retention.h"

#include "absl/strings/str_cat.h"
#include "base/erase_if.h"
#include "memory/summary/fields.h"
#include "memory/summary/written.h"
#include "retrieval/meaning/reading.h"
#include "retrieval/text/cues.h"

namespace contextd {
namespace {

// Messages this near the end of a written summary keep the person's own words.
constexpr int64_t kNewestMessages = 4;

bool IsOpen(const Line& line, const Reading& reading) {
  return line.todo_list() || (line.failed() && line.changes()) || (IsPerson(line) && reading.Is(Sense::kTodo));
}

bool Decides(const Line& line, const Reading& reading) {
  return line.answers() || line.changes() || (IsPerson(line) && reading.Is(Sense::kDecision));
}

// A summary says what the talk came to, but later calls must quote ids exactly.
bool SurvivesSummary(const Line& line, const storage::Summary& summary) {
  if (line.standing()) return !summary.states_rules();
  return line.todo_list() || (IsResult(line) && line.mentioned()) || (line.on_file() && line.changes()) ||
         !line.changed_files().empty() ||
         (IsPerson(line) && summary.writer() == storage::WRITER_MODEL &&
          line.sequence() > summary.last_sequence() - kNewestMessages);
}

void AddNotes(const v1::Summary& summary, std::vector<std::string>& notes) {
  const storage::Summary labelled = CallersSummary(summary);
  for (const storage::Note& note : labelled.notes()) notes.push_back(NoteLine(note));
}

std::vector<std::string> AgeOut(int64_t through, storage::Digest& digest) {
  storage::Record& record = *digest.mutable_record();
  std::vector<std::string> notes;
  const auto in_segment = [&](const Line& line) {
    return line.sequence() > record.aged_through() && line.sequence() <= through;
  };
  if (std::ranges::none_of(record.lines(),
                           [&](const Line& line) { return in_segment(line) && line.do_not_remember(); })) {
    // The task and later amendments lie outside the segment.
    storage::Record open = record;
    EraseIf(*open.mutable_lines(), [](const Line& line) { return line.do_not_remember(); });
    std::vector<const Line*> lines;
    for (const Line& line : open.lines()) {
      if (in_segment(line)) lines.push_back(&line);
    }
    AddNotes(QuotedSummary(open, lines, Speakers::kNamed), notes);
  }
  EraseIf(*digest.mutable_summaries(), [&](storage::Summary& summary) {
    if (summary.last_sequence() == 0 || summary.last_sequence() > through) return false;
    EraseIf(*summary.mutable_notes(), [&](const storage::Note& note) {
      const bool stays = note.kind() == storage::NOTE_KIND_TODO || note.kind() == storage::NOTE_KIND_CONSTRAINT;
      if (!stays && !note.do_not_remember()) notes.push_back(NoteLine(note));
      return !stays;
    });
    return summary.notes().empty();
  });
  record.set_aged_through(through);
  return notes;
}

// FitSummaries then shows the most valuable notes of the result. A model's notes never merge with the caller's.
void MergeOldestSummaries(int most, storage::Digest& digest) {
  constexpr int kMostNotes = 400;
  auto& summaries = *digest.mutable_summaries();
  for (int i = 0; summaries.size() > most && i + 1 < summaries.size();) {
    storage::Summary& older = summaries[i];
    const storage::Summary& next = summaries[i + 1];
    if (older.last_sequence() == 0 || older.writer() != next.writer()) {
      ++i;
      continue;
    }
    older.set_last_sequence(next.last_sequence());
    older.set_partial(true);
    older.mutable_notes()->MergeFrom(next.notes());
    older.mutable_notes()->DeleteSubrange(0, std::max(0, older.notes_size() - kMostNotes));
    summaries.DeleteSubrange(i + 1, 1);
  }
}

}  // namespace

bool IsRetained(const Line& line, const Reading& reading, bool all_given, const v1::HistoryOptions& options,
                const storage::Digest& digest) {
  if (line.kind() == storage::LINE_KIND_INSTRUCTION) return true;
  for (const storage::Summary& summary : digest.summaries()) {
    const bool covered = Spans(summary, line.sequence());
    // The caller's own summary is meant to replace even that.
    const bool stays = all_given && IsGiven(line) && summary.writer() == storage::WRITER_MODEL;
    if (covered && !stays && !summary.partial() && !SurvivesSummary(line, summary)) return false;
  }
  if (line.standing()) return true;
  if (line.sequence() <= digest.record().aged_through()) return IsOpen(line, reading);
  if (options.retention() == v1::RETENTION_DECISIONS_ONLY) return Decides(line, reading) || line.mentioned();
  // The plan has the conclusion of each finished step, which leaves the step's talk nothing to add.
  const bool in_finished_step =
      line.sequence() >= digest.plan().first_from() && line.sequence() < digest.plan().step_from();
  return !in_finished_step || digest.plan().first_from() == 0 || !IsSpeech(line) || Decides(line, reading) ||
         IsOpen(line, reading) || (IsPerson(line) && HasCue(Said(line), Cue::kFigure));
}

std::vector<std::string> EndSegment(int64_t folded_through, const v1::HistoryOptions& options,
                                    storage::Digest& digest) {
  auto& ends = *digest.mutable_record()->mutable_segment_ends();
  if (folded_through > (ends.empty() ? 0 : *ends.rbegin())) ends.Add(folded_through);
  std::vector<std::string> aged;
  const int most = std::max(options.max_summaries(), 1);
  while (ends.size() > most) {
    if (options.retention() == v1::RETENTION_SEGMENTED)
      std::ranges::move(AgeOut(ends[0], digest), std::back_inserter(aged));
    ends.erase(ends.begin());
  }
  MergeOldestSummaries(most, digest);
  return aged;
}

}  // namespace contextd
