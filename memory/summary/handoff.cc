#include "memory/summary/handoff.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "memory/session/message.h"
#include "memory/summary/digest_text.h"
#include "memory/summary/summary.h"
#include "retrieval/text/cues.h"

namespace contextd {
namespace {

using storage::Note;

constexpr int kMessageTokens = 4;

// The newest request that says anything. It is what the next agent is there for, whatever else it looks like.
Notes NewestRequest(const History& history, int limit, const TokenCounter& counter) {
  Notes notes;
  for (auto item = history.window.rbegin(); item != history.window.rend() && notes.notes.empty(); ++item) {
    const v1::Message& message = item->message();
    const std::string text = TextOf(message);
    if (message.role() != v1::ROLE_USER || message.redacted() || HasCue(text, Cue::kSmallTalk)) continue;
    const absl::string_view start = counter.Head(text, limit);
    notes.sequence = message.sequence();
    notes.Add(storage::NOTE_KIND_GOAL, worth::kGiven, absl::StrCat(start, start.size() < text.size() ? "…" : ""));
  }
  return notes;
}

// One summary, with one goal, of all that the session holds.
storage::Digest Gather(const History& history, int limit, const TokenCounter& counter) {
  std::vector<Notes> raw;
  raw.reserve(history.window.size());
  std::vector<const Notes*> messages;
  messages.reserve(history.window.size());
  for (const WindowMessage& item : history.window) messages.push_back(&raw.emplace_back(TakeNotes(*item.entry)));
  storage::Digest digest = history.checkpoint->digest();
  v1::HistoryOptions options;
  options.set_summary_tokens(limit);
  options.set_summaries_tokens(limit);
  *digest.add_summaries() = Summarise(messages, digest, options, counter);
  Absorb(messages, digest);

  Notes all;
  if (!digest.plan().goal().empty()) all.Add(storage::NOTE_KIND_GOAL, worth::kGiven, digest.plan().goal());
  for (const storage::Step& step : digest.plan().steps()) {
    if (step.conclusion().text().empty()) {
      all.Add(storage::NOTE_KIND_TODO, worth::kUserTodo, step.text());
    } else {
      all.Add(storage::NOTE_KIND_CONCLUSION, worth::kStated, step.conclusion().text());
    }
  }
  const Notes request = NewestRequest(history, limit / 5, counter);
  for (const storage::Summary& summary : digest.summaries()) {
    for (const Note& note : summary.notes()) {
      const bool repeats = note.sequence() == request.sequence && note.kind() < storage::NOTE_KIND_DECISION &&
                           !request.notes.empty() && request.notes[0].text().find(note.text()) != std::string::npos;
      if (!repeats) all.notes.push_back(note);
    }
  }
  all.notes.insert(all.notes.end(), request.notes.begin(), request.notes.end());
  digest.clear_summaries();
  digest.add_summaries()->mutable_notes()->Assign(all.notes.begin(), all.notes.end());
  return digest;
}

v1::Handoff ShownPart(const storage::Digest& digest) {
  v1::Handoff handoff;
  v1::Summary& summary = *handoff.mutable_summary();
  for (const Note& note : digest.summaries(0).notes()) {
    if (note.hidden()) continue;
    // The labels go, so the speaker stays in the text.
    const std::string text = note.key().empty() ? note.text() : absl::StrCat("(", note.key(), ") ", note.text());
    if (note.kind() == storage::NOTE_KIND_GOAL) {
      if (!summary.goal().empty()) summary.add_conclusions("(earlier goal) " + summary.goal());
      summary.set_goal(text);
    }
    if (note.kind() == storage::NOTE_KIND_CONCLUSION) summary.add_conclusions(text);
    if (note.kind() == storage::NOTE_KIND_DECISION) summary.add_decisions(text);
    if (note.kind() == storage::NOTE_KIND_TODO) summary.add_todos(text);
  }
  for (const Note& note : digest.constraints()) {
    if (!note.hidden()) handoff.add_constraints(note.text());
  }
  for (const Note& note : digest.entities()) {
    if (note.hidden()) continue;
    v1::Entity& entity = *handoff.add_entities();
    entity.set_key(note.key());
    entity.set_value(note.text());
    entity.set_sequence(note.sequence());
  }
  return handoff;
}

}  // namespace

v1::Handoff MakeHandoff(const History& history, int limit, const TokenCounter& counter) {
  storage::Digest digest = Gather(history, limit, counter);
  for (int room = limit - kMessageTokens;;) {
    // Left to their worth, a tool's fields would crowd out every sentence.
    FitDigest({.tokens = room, .entity_tokens = room * 2 / 5}, counter, digest);
    v1::Handoff handoff = ShownPart(digest);
    const std::string block = DigestBlock(DigestOf(handoff));
    handoff.set_tokens(block.empty() ? 0 : kMessageTokens + counter.Count(block));
    if (handoff.tokens() <= limit) return handoff;
    room -= handoff.tokens() - limit;
  }
}

storage::Digest DigestOf(const v1::Handoff& handoff) {
  // The session that it came from has put all this into long-term memory, or was told not to.
  Notes rules{.do_not_remember = true};
  Notes entities = rules;
  for (const std::string& text : handoff.constraints()) {
    if (!IsBlank(text)) rules.Add(storage::NOTE_KIND_CONSTRAINT, worth::kFirmRule, text);
  }
  absl::flat_hash_map<std::string, int> values;
  for (const v1::Entity& entity : handoff.entities()) ++values[entity.key()];
  for (const v1::Entity& entity : handoff.entities()) {
    const storage::NoteKind kind = entity.key().empty()        ? storage::NOTE_KIND_MENTION
                                   : values[entity.key()] == 1 ? storage::NOTE_KIND_STATED
                                                               : storage::NOTE_KIND_FIELD;
    if (!IsBlank(entity.value())) entities.Add(kind, worth::kStated, entity.value(), entity.key());
  }
  storage::Digest digest;
  digest.mutable_constraints()->Assign(rules.notes.begin(), rules.notes.end());
  digest.mutable_entities()->Assign(entities.notes.begin(), entities.notes.end());
  storage::Summary& summary = *digest.add_summaries() = GivenSummary(handoff.summary(), {});
  for (Note& note : *summary.mutable_notes()) note.set_do_not_remember(true);
  return digest;
}

}  // namespace contextd
