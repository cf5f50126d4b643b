#include "memory/summary/summary.h"

#include <algorithm>
#include <map>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/erase_if.h"
#include "memory/summary/digest_text.h"
#include "memory/summary/drafts.h"
#include "retrieval/text/terms.h"

namespace contextd {
namespace {

using storage::Note;
using NoteList = google::protobuf::RepeatedPtrField<Note>;

constexpr int kMaxConstraints = 100;
constexpr int kMaxEntities = 300;
// A mention that both sides have used is what the conversation is about.
constexpr int kEchoBonus = 5;

bool IsEntity(const Note& note) { return note.kind() >= storage::NOTE_KIND_STATED; }
bool IsProse(const Note& note) { return note.kind() < storage::NOTE_KIND_CONSTRAINT; }

// Keeps the most valuable notes that `admit` accepts, in the order they were said.
template <typename Admit>
void KeepWorthiest(NoteList& notes, Admit admit) {
  int64_t newest = 0;
  for (const Note& note : notes) newest = std::max(newest, note.sequence());
  std::vector<const Note*> order;
  for (const Note& note : notes) order.push_back(&note);
  std::ranges::stable_sort(order, std::greater(), [&](const Note* note) { return Standing(*note, newest); });
  std::erase_if(order, [&](const Note* note) { return !admit(*note); });
  std::ranges::stable_sort(order, {}, &Note::sequence);
  NoteList kept;
  for (const Note* note : order) *kept.Add() = *note;
  notes = std::move(kept);
}

// Notes by identity: one for each stated key, otherwise one for each text.
class Table {
 public:
  explicit Table(NoteList& notes) : notes_(notes) {
    for (int i = 0; i < notes.size(); ++i) positions_[Identity(notes[i])] = i;
  }

  // Returns the stated value that `note` replaces or is replaced by, if they differ.
  std::optional<Note> Put(const Note& note) {
    const auto [position, added] = positions_.try_emplace(Identity(note), notes_.size());
    if (added) *notes_.Add() = note;
    Note& held = notes_[position->second];
    Note older = held.sequence() <= note.sequence() ? std::exchange(held, note) : note;
    if (older.text() != held.text()) {
      // What the assistant says of a key may be about something else, so the user's value stays as a mention.
      return older.worth() > held.worth() ? Demote(std::move(older)) : std::optional(older);
    }
    const bool echo = note.kind() == storage::NOTE_KIND_MENTION &&
                      (older.worth() >= worth::kUserMention) != (held.worth() >= worth::kUserMention);
    held.set_worth(echo ? worth::kUserMention + kEchoBonus : std::max(older.worth(), held.worth()));
    held.set_do_not_remember(held.do_not_remember() || older.do_not_remember());
    return std::nullopt;
  }

 private:
  static std::string Identity(const Note& note) {
    return absl::StrCat(note.kind(), note.key(), "\n", note.kind() == storage::NOTE_KIND_STATED ? "" : note.text());
  }

  std::optional<Note> Demote(Note note) {
    note.set_kind(storage::NOTE_KIND_MENTION);
    note.clear_key();
    return Put(note);
  }

  NoteList& notes_;
  absl::flat_hash_map<std::string, int> positions_;
};

// Removes the todos that a later sentence reports as finished, in mostly the same words.
void CloseTodos(absl::Span<const Notes* const> messages, NoteList& notes) {
  static const std::vector<Term> kFraming =
      Distinct(Terms("todo action item next step remind remember forget still need later tomorrow 待办 还需要 还要 "
                     "记得 别忘了 提醒 稍后 明天"));
  if (std::ranges::count(notes, storage::NOTE_KIND_TODO, &Note::kind) == 0) return;
  std::vector<std::pair<int64_t, std::vector<Term>>> reports;
  for (const Notes* message : messages) {
    for (const std::string& text : message->completions) reports.emplace_back(message->sequence, Distinct(Terms(text)));
  }
  EraseIf(notes, [&](const Note& note) {
    if (note.kind() != storage::NOTE_KIND_TODO) return false;
    std::vector<Term> subject = Distinct(Terms(note.text()));
    std::erase_if(subject, [](Term term) { return std::ranges::binary_search(kFraming, term); });
    return !subject.empty() && std::ranges::any_of(reports, [&](const auto& report) {
      return report.first > note.sequence() && Shared(subject, report.second) * 5 >= std::ssize(subject) * 3;
    });
  });
}

int Tokens(const storage::Summary& summary, const TokenCounter& counter) {
  int tokens = 0;
  for (const Note& note : summary.notes()) tokens += counter.Count(NoteLine(note)) + 1;
  return tokens;
}

storage::Summary Covering(absl::Span<const Notes* const> messages) {
  storage::Summary summary;
  if (messages.empty()) return summary;
  summary.set_first_sequence(messages.front()->sequence);
  summary.set_last_sequence(messages.back()->sequence);
  return summary;
}

}  // namespace

void Absorb(absl::Span<const Notes* const> messages, storage::Digest& digest) {
  Table constraints(*digest.mutable_constraints());
  Table entities(*digest.mutable_entities());
  std::multimap<int64_t, std::string> outdated;  // By the message that stated them.
  for (const Notes* message : messages) {
    for (const Note& note : message->notes) {
      if (note.kind() == storage::NOTE_KIND_CONSTRAINT) constraints.Put(note);
      if (!IsEntity(note)) continue;
      if (const std::optional<Note> old = entities.Put(note); old && old->worth() >= worth::kStated) {
        outdated.emplace(old->sequence(), old->text());
      }
    }
  }
  const auto is_outdated = [&](const Note& note) {
    return note.kind() != storage::NOTE_KIND_STATED && note.kind() != storage::NOTE_KIND_TODO &&
           std::any_of(outdated.lower_bound(note.first_sequence() > 0 ? note.first_sequence() : note.sequence()),
                       outdated.upper_bound(note.sequence()),
                       [&](const auto& value) { return absl::StrContains(note.text(), value.second); });
  };
  EraseIf(*digest.mutable_entities(), is_outdated);
  for (storage::Summary& summary : *digest.mutable_summaries()) {
    EraseIf(*summary.mutable_notes(), is_outdated);
    CloseTodos(messages, *summary.mutable_notes());
  }
  KeepWorthiest(*digest.mutable_constraints(), [room = kMaxConstraints](const Note&) mutable { return room-- > 0; });
  KeepWorthiest(*digest.mutable_entities(), [room = kMaxEntities](const Note&) mutable { return room-- > 0; });
}

void Trim(int limit, const TokenCounter& counter, storage::Summary& summary) {
  absl::flat_hash_set<std::string> seen;
  KeepWorthiest(*summary.mutable_notes(), [&](const Note& note) {
    const std::string line = NoteLine(note);
    if (!counter.Fits(line, limit - 1)) return false;
    if (!seen.insert(note.kind() == storage::NOTE_KIND_GOAL ? "" : line).second) return false;
    limit -= counter.Count(line) + 1;
    return true;
  });
}

storage::Summary Summarise(absl::Span<const Notes* const> messages, const storage::Digest& digest,
                           const v1::HistoryOptions& options, const TokenCounter& counter) {
  storage::Summary summary = Covering(messages);
  bool has_goal = false;
  for (const Notes* message : messages) {
    for (const Note& note : message->notes) {
      if (options.retention() == v1::RETENTION_DECISIONS_ONLY ? note.kind() != storage::NOTE_KIND_DECISION
                                                              : !IsProse(note)) {
        continue;
      }
      if (std::ranges::any_of(digest.summaries(), [&](const auto& older) { return IsCoveredBy(older, note); }))
        continue;
      Note& added = *summary.add_notes() = note;
      // The first request says what the stretch was about; later ones are its steps.
      if (note.kind() == storage::NOTE_KIND_GOAL && note.worth() == worth::kGoal && std::exchange(has_goal, true)) {
        added.set_kind(storage::NOTE_KIND_CONCLUSION);
        added.set_key("user");
        added.set_worth(worth::kConclusion);
      }
    }
  }
  // Checking every todo against every report is quadratic, so first drop those that could not be kept anyway.
  KeepWorthiest(*summary.mutable_notes(), [room = kMaxEntities](const Note&) mutable { return room-- > 0; });
  CloseTodos(messages, *summary.mutable_notes());
  Trim(std::min(options.summary_tokens(), options.summaries_tokens()), counter, summary);
  return summary;
}

storage::Summary GivenSummary(const v1::Summary& given, absl::Span<const Notes* const> messages) {
  Notes notes{.do_not_remember = std::ranges::any_of(messages, &Notes::do_not_remember)};
  if (!given.goal().empty()) notes.Add(storage::NOTE_KIND_GOAL, worth::kGiven, given.goal());
  for (const std::string& text : given.conclusions()) notes.Add(storage::NOTE_KIND_CONCLUSION, worth::kGiven, text);
  for (const std::string& text : given.decisions()) notes.Add(storage::NOTE_KIND_DECISION, worth::kGiven, text);
  for (const std::string& text : given.todos()) notes.Add(storage::NOTE_KIND_TODO, worth::kGiven, text);
  storage::Summary summary = Covering(messages);
  summary.mutable_notes()->Assign(notes.notes.begin(), notes.notes.end());
  return summary;
}

std::vector<storage::Summary> Retain(const v1::HistoryOptions& options, const TokenCounter& counter,
                                     storage::Digest& digest) {
  auto& summaries = *digest.mutable_summaries();
  const auto excess = [&] {
    int tokens = -options.summaries_tokens();
    for (const storage::Summary& summary : summaries) tokens += Tokens(summary, counter);
    return tokens;
  };
  std::vector<storage::Summary> aged;
  while (summaries.size() > 1 && (summaries.size() > options.max_summaries() || excess() > 0)) {
    storage::Summary oldest = std::move(summaries[0]);
    summaries.erase(summaries.begin());
    storage::Summary& next = summaries[0];
    if (options.retention() == v1::RETENTION_SEGMENTED) {
      aged.push_back(oldest);
      EraseIf(*oldest.mutable_notes(), [](const Note& note) { return note.kind() != storage::NOTE_KIND_TODO; });
    } else {
      next.set_first_sequence(oldest.first_sequence());
    }
    next.mutable_notes()->MergeFrom(oldest.notes());
    // Only the excess goes, but newer summaries give way before this one shrinks below its share.
    Trim(std::max(Tokens(next, counter) - std::max(excess(), 0),
                  std::min(options.summary_tokens(), options.summaries_tokens())),
         counter, next);
  }
  return aged;
}

void ForgetMessage(int64_t sequence, storage::Digest& digest) {
  const auto from_it = [&](const Note& note) { return IsFrom(sequence, note); };
  EraseIf(*digest.mutable_constraints(), from_it);
  EraseIf(*digest.mutable_entities(), from_it);
  for (storage::Summary& summary : *digest.mutable_summaries()) EraseIf(*summary.mutable_notes(), from_it);
  if (!digest.has_plan()) return;
  for (storage::Step& step : *digest.mutable_plan()->mutable_steps()) {
    if (from_it(step.conclusion())) step.clear_conclusion();
  }
}

std::string CurrentGoal(const storage::Digest& digest) {
  std::string goal;
  for (const storage::Summary& summary : digest.summaries()) {
    for (const Note& note : summary.notes()) {
      if (note.kind() == storage::NOTE_KIND_GOAL) goal = note.text();
    }
  }
  return goal;
}

void Describe(const storage::Digest& digest, v1::GetSessionResponse& reply) {
  for (const storage::Summary& stored : digest.summaries()) {
    v1::Summary& summary = *reply.add_summaries();
    summary.set_first_sequence(stored.first_sequence());
    summary.set_last_sequence(stored.last_sequence());
    for (const Note& note : stored.notes()) {
      if (note.kind() == storage::NOTE_KIND_GOAL) summary.set_goal(note.text());
      if (note.kind() == storage::NOTE_KIND_CONCLUSION) summary.add_conclusions(note.text());
      if (note.kind() == storage::NOTE_KIND_DECISION) summary.add_decisions(note.text());
      if (note.kind() == storage::NOTE_KIND_TODO) summary.add_todos(note.text());
    }
  }
  for (const Note& note : digest.constraints()) reply.add_constraints(note.text());
  for (const Note& note : digest.entities()) {
    v1::Entity& entity = *reply.add_entities();
    entity.set_key(note.key());
    entity.set_value(note.text());
    entity.set_sequence(note.sequence());
  }
}

}  // namespace contextd
