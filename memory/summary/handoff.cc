#include "memory/summary/handoff.h"

#include "absl/strings/str_cat.h"
#include "base/erase_if.h"
#include "base/fingerprint.h"
#include "base/time_zone.h"
#include "memory/session/message.h"
#include "memory/summary/fields.h"
#include "memory/summary/plan.h"
#include "memory/summary/record.h"
#include "memory/summary/transcript.h"
#include "memory/summary/written.h"

namespace contextd {
namespace {

constexpr int kMessageTokens = 4;

// Of everything in it that a caller who knows nothing of `record` could edit.
std::string FieldsCheck(v1::Handoff handoff) {
  handoff.clear_record();
  handoff.clear_fields_check();
  handoff.clear_tokens();
  return absl::StrCat(absl::Hex(Fingerprint(handoff)));
}

// The plan as a summary that the caller wrote of the whole session.
storage::Summary SummaryOf(const storage::Plan& plan, int64_t last_sequence) {
  v1::Summary given;
  given.set_goal(plan.goal());
  for (const storage::Step& step : plan.steps()) {
    const std::string& conclusion = step.conclusion().text();
    if (conclusion.empty()) {
      given.add_todos(step.text());
    } else {
      given.add_conclusions(absl::StrCat(step.text(), ": ", conclusion));
    }
  }
  storage::Summary summary = CallersSummary(given);
  SetCoverage({.first = 1, .last = last_sequence}, summary);
  summary.set_partial(true);
  return summary;
}

// The task, and the request that is still waiting for its reply.
std::string GoalOf(const storage::Record& record, absl::Span<const Line* const> lines, int64_t waiting) {
  std::vector<const Line*> goal;
  std::ranges::copy_if(lines, std::back_inserter(goal), [&](const Line* line) {
    return line->sequence() == record.task() || (line->sequence() == waiting && IsPerson(*line));
  });
  return Words(goal);
}

// `digest` has lost all that is hidden.
v1::Handoff HandoffOf(const storage::Digest& digest, const Session& session) {
  const storage::Record& record = digest.record();
  const std::vector<const Line*> lines(record.lines().pointer_begin(), record.lines().pointer_end());
  v1::Handoff handoff;
  v1::Summary& summary = *handoff.mutable_summary() = QuotedSummary(record, lines);
  summary.set_goal(GoalOf(record, lines, session.record.last_speech()));
  // The four fields must serve a reader who is given nothing else, so the other quotations count as conclusions.
  summary.clear_conclusions();
  for (const Line* line : lines) {
    const bool listed = line->sequence() == record.task() || line->standing() || line->answers();
    if (IsSpeech(*line) && !line->speaker().empty() && !listed) summary.add_conclusions(Cite({line}));
    for (const storage::Field& field : line->fields()) {
      if (!field.identifies() || line->failed()) continue;
      v1::Entity& entity = *handoff.add_entities();
      entity.set_key(field.key());
      entity.set_value(field.value());
      entity.set_sequence(line->sequence());
    }
  }
  for (const storage::Summary& written : digest.summaries()) AddWritten(written, summary);
  summary.clear_rules();
  for (std::string& constraint : ConstraintsOf(digest)) handoff.add_constraints(std::move(constraint));
  const TranscriptOptions options{.zone = ZoneNamed(session.record.time_zone()),
                                  .last_sequence = session.record.last_sequence()};
  for (std::string& entry : DigestEntries(digest, lines, options)) handoff.add_record(std::move(entry));
  handoff.set_fields_check(FieldsCheck(handoff));
  return handoff;
}

storage::Note& AddNote(storage::NoteKind kind, const std::string& text, storage::Summary& summary) {
  storage::Note& note = *summary.add_notes();
  note.set_kind(kind);
  note.set_text(text);
  return note;
}

}  // namespace

v1::Handoff MakeHandoff(const Session& session, int limit, const TokenCounter& counter) {
  const Recorder recorder(*session.history.checkpoint, EntriesOf(session.history.window),
                          session.frame().setting().declared_tools(), counter);
  for (int room = limit - kMessageTokens;;) {
    storage::Checkpoint all = *session.history.checkpoint;
    all.clear_window();
    all.mutable_window()->set_folded_through(session.record.last_sequence());
    storage::Digest& digest = *all.mutable_digest();
    if (digest.has_plan()) *digest.add_summaries() = SummaryOf(digest.plan(), session.record.last_sequence());
    recorder.Write({.tokens = room, .least_score = bar::kEssential, .for_handoff = true}, {}, all);
    EraseIf(*digest.mutable_record()->mutable_lines(), [](const Line& line) { return line.hidden(); });
    for (storage::Summary& summary : *digest.mutable_summaries())
      EraseIf(*summary.mutable_notes(), [](const storage::Note& note) { return note.hidden(); });
    v1::Handoff handoff = HandoffOf(digest, session);
    const std::string block = DigestBlock(DigestOf(handoff), {});
    handoff.set_tokens(block.empty() ? 0 : kMessageTokens + counter.Count(block));
    if (handoff.tokens() <= limit) return handoff;
    room -= handoff.tokens() - limit;
  }
}

storage::Digest DigestOf(const v1::Handoff& handoff) {
  const bool unedited = handoff.fields_check() == FieldsCheck(handoff) && !handoff.record().empty();
  storage::Summary summary = CallersSummary(unedited ? v1::Summary() : handoff.summary());
  if (unedited || handoff.fields_check().empty()) {
    for (const std::string& entry : handoff.record()) AddNote(storage::NOTE_KIND_ENTRY, entry, summary);
  }
  if (!unedited) {
    for (const std::string& text : handoff.constraints()) AddNote(storage::NOTE_KIND_CONSTRAINT, text, summary);
    for (const v1::Entity& entity : handoff.entities())
      AddNote(storage::NOTE_KIND_FIELD, entity.value(), summary).set_key(entity.key());
  }
  EraseIf(*summary.mutable_notes(), [](const storage::Note& note) { return IsBlank(note.text()); });
  // The session that it came from has put all this into long-term memory, or was told not to.
  SetCoverage({.do_not_remember = true}, summary);
  storage::Digest digest;
  digest.mutable_record();
  *digest.add_summaries() = std::move(summary);
  return digest;
}

}  // namespace contextd
