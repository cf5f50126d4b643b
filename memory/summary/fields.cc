#include "memory/summary/fields.h"

#include "absl/strings/str_cat.h"
#include "memory/summary/transcript.h"
#include "memory/summary/written.h"
#include "retrieval/meaning/reading.h"
#include "retrieval/text/cues.h"

namespace contextd {
namespace {

const Line* Find(const storage::Record& record, int64_t id) {
  const int at = static_cast<int>(LowerBound(record.lines(), id));
  return at < record.lines_size() && IdOf(record.lines(at)) == id ? &record.lines(at) : nullptr;
}

// The line, with those that it needs and that `wanted` accepts, in order.
template <typename Wanted>
std::vector<const Line*> With(const Line& line, const storage::Record& record, Wanted wanted) {
  std::vector<const Line*> lines = {&line};
  for (const int64_t id : line.needs()) {
    if (const Line* other = Find(record, id); other != nullptr && wanted(*other)) lines.push_back(other);
  }
  std::ranges::sort(lines, {}, [](const Line* each) { return IdOf(*each); });
  return lines;
}

std::string Spell(absl::Span<const Line* const> lines, Speakers speakers) {
  return speakers == Speakers::kNamed ? Cite(lines) : Words(lines);
}

std::string WithAmendments(const Line& line, const storage::Record& record, Speakers speakers = Speakers::kImplied) {
  return Spell(With(line, record,
                    [&](const Line& other) {
                      return IsPerson(other) && (other.sequence() > line.sequence() ||
                                                 (IdOf(other) > IdOf(line) && Reading(Said(other)).TakesBack()));
                    }),
               speakers);
}

bool SucceededLater(const Line& call, const storage::Record& record) {
  return With(call, record, [&](const Line& other) {
           return other.speaker() == call.speaker() && !other.failed();
         }).size() > 1;
}

bool IsNewestTodoList(const Line& list, const storage::Record& record) {
  const auto newest =
      std::find_if(record.lines().rbegin(), record.lines().rend(), [](const Line& line) { return line.todo_list(); });
  return &*newest == &list;
}

void AddTodos(const Line& line, const storage::Record& record, Speakers speakers, v1::Summary& summary) {
  if (line.todo_list() && IsNewestTodoList(line, record)) {
    for (const storage::Field& item : line.fields()) {
      if (!HasCue(item.key(), Cue::kFinished)) summary.add_todos(item.value());
    }
  } else if (line.failed() && !SucceededLater(line, record)) {
    summary.add_todos(Cite({&line}));
  } else if (IsPerson(line) && !line.pasted() && IdOf(line) != record.task() * kPositions &&
             Reading(Said(line)).Is(Sense::kTodo)) {
    summary.add_todos(WithAmendments(line, record, speakers));
  }
}

// The lines of messages `first` to `last`.
std::vector<const Line*> LinesOf(const storage::Record& record, int64_t first, int64_t last) {
  const auto lines = record.lines().pointer_begin();
  return {lines + LowerBound(record.lines(), first * kPositions),
          lines + LowerBound(record.lines(), (last + 1) * kPositions)};
}

void AddWrittenSummary(const storage::Summary& written, v1::GetSessionResponse& reply) {
  v1::Summary& summary = *reply.add_summaries();
  AddWritten(written, summary);
  summary.set_first_sequence(written.first_sequence());
  summary.set_last_sequence(written.last_sequence());
}

// Each run of messages is described once: by the written summary that covers it, or else by its segment's lines.
void AddSummaries(const storage::Checkpoint& checkpoint, v1::GetSessionResponse& reply) {
  const storage::Record& record = checkpoint.digest().record();
  const int64_t folded_through = checkpoint.window().folded_through();
  int64_t from = record.aged_through() + 1;
  const auto quote_through = [&](int64_t last) {
    while (from <= last) {
      const auto end = std::ranges::lower_bound(record.segment_ends(), from);
      const int64_t to = end == record.segment_ends().end() ? last : std::min(*end, last);
      v1::Summary& summary = *reply.add_summaries() = QuotedSummary(record, LinesOf(record, from, to));
      summary.set_first_sequence(std::exchange(from, to + 1));
      summary.set_last_sequence(to);
    }
  };
  for (const storage::Summary& written : checkpoint.digest().summaries()) {
    if (IsSuperseded(written, checkpoint.digest())) continue;
    quote_through(std::min(written.first_sequence() - 1, folded_through));
    AddWrittenSummary(written, reply);
    from = std::max(from, written.last_sequence() + 1);
  }
  quote_through(folded_through);
}

void AddEntity(const std::string& key, const std::string& value, int64_t sequence, v1::GetSessionResponse& reply) {
  v1::Entity& entity = *reply.add_entities();
  entity.set_key(key);
  entity.set_value(value);
  entity.set_sequence(sequence);
}

// The first thing that a person typed, as far as the record has it.
std::vector<const Line*> TaskLines(const storage::Record& record) {
  std::vector<const Line*> lines = LinesOf(record, record.task(), record.task());
  std::erase_if(lines, [](const Line* line) { return !IsPerson(*line); });
  return lines;
}

}  // namespace

v1::Summary QuotedSummary(const storage::Record& record, absl::Span<const Line* const> lines, Speakers speakers) {
  v1::Summary summary;
  summary.set_goal(Spell(TaskLines(record), speakers));
  for (const Line* line : lines) {
    AddTodos(*line, record, speakers, summary);
    if (line->closing()) summary.add_conclusions(Spell({line}, speakers));
    if (line->changes() && !line->failed()) summary.add_decisions(Cite({line}));
    if (!line->answers() || IsCall(*line)) continue;
    summary.add_decisions(Cite(With(
        *line, record, [&](const Line& other) { return IsAssistant(other) || other.sequence() == line->sequence(); })));
  }
  return summary;
}

void AddWritten(const storage::Summary& summary, v1::Summary& described) {
  for (const storage::Note& note : summary.notes()) {
    const storage::NoteKind kind = note.kind();
    if (kind == storage::NOTE_KIND_GOAL) described.set_goal(note.text());
    if (kind == storage::NOTE_KIND_CONCLUSION || kind == storage::NOTE_KIND_ENTRY)
      described.add_conclusions(note.text());
    if (kind == storage::NOTE_KIND_DECISION) described.add_decisions(note.text());
    if (kind == storage::NOTE_KIND_TODO) described.add_todos(note.text());
    if (kind == storage::NOTE_KIND_CONSTRAINT) described.add_rules(note.text());
  }
}

std::vector<std::string> ConstraintsOf(const storage::Digest& digest) {
  std::vector<std::string> constraints;
  for (const storage::Summary& summary : digest.summaries()) {
    for (const storage::Note& note : summary.notes()) {
      if (note.kind() == storage::NOTE_KIND_CONSTRAINT && !IsSuperseded(summary, digest))
        constraints.push_back(note.text());
    }
  }
  for (const Line& line : digest.record().lines()) {
    const auto speaks_for_it = [&](const storage::Summary& summary) {
      return summary.states_rules() && !summary.partial() && Spans(summary, line.sequence());
    };
    if (line.standing() && std::ranges::none_of(digest.summaries(), speaks_for_it))
      constraints.push_back(WithAmendments(line, digest.record()));
  }
  return constraints;
}

void Describe(const storage::Checkpoint& checkpoint, v1::GetSessionResponse& reply) {
  const storage::Digest& digest = checkpoint.digest();
  AddSummaries(checkpoint, reply);
  for (std::string& constraint : ConstraintsOf(digest)) reply.add_constraints(std::move(constraint));
  for (const storage::Summary& summary : digest.summaries()) {
    for (const storage::Note& note : summary.notes()) {
      if (note.kind() == storage::NOTE_KIND_FIELD) AddEntity(note.key(), note.text(), note.sequence(), reply);
    }
  }
  for (const Line& line : digest.record().lines()) {
    if (IsPerson(line) && !line.pasted() && HasCue(Said(line), Cue::kFigure))
      AddEntity("", WithAmendments(line, digest.record()), line.sequence(), reply);
    if (line.todo_list() || line.failed()) continue;
    for (const storage::Field& field : line.fields()) AddEntity(field.key(), field.value(), line.sequence(), reply);
  }
}

std::string CurrentGoal(const storage::Digest& digest) {
  v1::Summary written;
  for (const storage::Summary& summary : digest.summaries()) AddWritten(summary, written);
  return written.goal().empty() ? Words(TaskLines(digest.record())) : written.goal();
}

}  // namespace contextd
