#include "memory/summary/upgrade.h"

#include "base/erase_if.h"
#include "memory/summary/line.h"

namespace contextd {
namespace {

using storage::Note;

// Release 1 mixed the three in one summary.
storage::Writer WriterOf(const Note& note) {
  if (note.first_sequence() > 0) return storage::WRITER_MODEL;
  return note.sequence() > 0 ? storage::WRITER_EXTRACTOR : storage::WRITER_CALLER;
}

storage::Summary PartOf(storage::Summary mixed, storage::Writer writer) {
  EraseIf(*mixed.mutable_notes(), [&](const Note& note) { return WriterOf(note) != writer; });
  mixed.set_writer(writer);
  mixed.set_partial(true);
  // A model's note could reach beyond its summary, and a redaction goes by the summary.
  for (const Note& note : mixed.notes()) {
    if (writer != storage::WRITER_MODEL) break;
    mixed.set_first_sequence(std::min(mixed.first_sequence(), note.first_sequence()));
    mixed.set_last_sequence(std::max(mixed.last_sequence(), note.sequence()));
  }
  return mixed;
}

// Release 1 had no record. It kept rules and values apart from its summaries, with no sequence if they were handed
// over.
void FromRelease1(storage::Digest& digest) {
  storage::Digest old;
  old.Swap(&digest);
  if (old.has_plan()) *digest.mutable_plan() = old.plan();
  storage::Record& record = *digest.mutable_record();
  storage::Summary handed_over;
  std::vector<storage::Summary> summaries;
  for (const storage::Summary& mixed : old.summaries()) {
    if (mixed.last_sequence() == 0) {
      handed_over = mixed;
      continue;
    }
    record.add_segment_ends(mixed.last_sequence());
    // The last extracted part stays even if it is empty, since it says that the record has yet to be built.
    for (const storage::Writer writer : {storage::WRITER_CALLER, storage::WRITER_MODEL, storage::WRITER_EXTRACTOR}) {
      storage::Summary part = PartOf(mixed, writer);
      if (!part.notes().empty() || (writer == storage::WRITER_EXTRACTOR && &mixed == &*old.summaries().rbegin()))
        summaries.push_back(std::move(part));
    }
  }
  for (Note& value : *old.mutable_entities()) value.set_kind(storage::NOTE_KIND_FIELD);
  for (const auto* notes : {&old.constraints(), &old.entities()}) {
    for (const Note& note : *notes) {
      // A fold that only masked results left no summary.
      if (note.sequence() > 0 && summaries.empty()) {
        summaries.push_back(PartOf({}, storage::WRITER_EXTRACTOR));
        summaries.back().set_first_sequence(note.sequence());
        summaries.back().set_last_sequence(note.sequence());
      }
      *(note.sequence() > 0 ? summaries.back() : handed_over).add_notes() = note;
    }
  }
  handed_over.set_writer(storage::WRITER_CALLER);
  if (!handed_over.notes().empty()) *digest.add_summaries() = std::move(handed_over);
  for (storage::Summary& summary : summaries) *digest.add_summaries() = std::move(summary);
}

// Release 2 stored a line's points in place of its form. These are the points that it gave.
storage::Form FormOf(const Line& line) {
  const int worth = line.worth();
  switch (line.kind()) {
    case storage::LINE_KIND_PERSON:
      if (!line.pasted()) return storage::FORM_SENTENCE;
      return worth >= 30 ? storage::FORM_PASTE_END : storage::FORM_PASTE_MIDDLE;
    case storage::LINE_KIND_ASSISTANT:
      if (worth < 22) return worth < 0 ? storage::FORM_NOISE : storage::FORM_REMARK;
      if (worth < 30) return worth == 22 ? storage::FORM_BRIEF_REPLY : storage::FORM_CLOSING;
      return worth == 33 ? storage::FORM_BRIEF_ANSWER : storage::FORM_REPORT;
    case storage::LINE_KIND_INSTRUCTION:
      return storage::FORM_INSTRUCTION;
    case storage::LINE_KIND_CALL:
      if (worth <= 16) return worth == 16 ? storage::FORM_LOOKUP : storage::FORM_REMARK;
      return line.todo_list() ? storage::FORM_TODO_LIST : storage::FORM_CALL;
    case storage::LINE_KIND_RESULT:
      if (worth < 16) return storage::FORM_NOISE;
      return worth < 30 ? storage::FORM_ROW : storage::FORM_OBJECT;
    default:
      return storage::FORM_REMARK;
  }
}

void FromRelease2(Line& line) {
  line.set_form(FormOf(line));
  if (line.form() == storage::FORM_ROW) line.set_place(29 - line.worth());
  line.set_ends_in_failure(line.command() && line.long_original() && !line.failed() && !line.outcome().empty());
  line.set_mentioned(line.use() > 0);
  line.set_passed_on(line.use() >= 14);
  line.clear_worth();
  line.clear_use();
  line.clear_compared();
}

}  // namespace

void Upgrade(storage::Digest& digest) {
  const bool has_notes = digest.summaries_size() + digest.constraints_size() + digest.entities_size() > 0;
  if (!digest.has_record() && has_notes) FromRelease1(digest);
  if (!digest.has_record()) return;
  for (Line& line : *digest.mutable_record()->mutable_lines()) {
    if (line.form() == storage::FORM_UNSPECIFIED) FromRelease2(line);
  }
}

void UpgradeDraft(storage::Summary& draft) {
  if (draft.writer() == storage::WRITER_UNSPECIFIED) draft = PartOf(draft, storage::WRITER_MODEL);
}

}  // namespace contextd
