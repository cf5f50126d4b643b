#include "memory/summary/drafts.h"

#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "base/erase_if.h"
#include "memory/summary/summary.h"
#include "retrieval/text/terms.h"

namespace contextd {
namespace {

using storage::Note;

// A shorter figure may be a count that the model made itself.
constexpr size_t kExactDigits = 3;

// "1,200.50" is 1200 and 50.
std::set<std::string> FiguresIn(absl::string_view text) {
  static const LazyRE2 kFigure = {R"((\d{1,3}(?:,\d{3})+\b|\d+))"};
  std::set<std::string> figures;
  re2::StringPiece rest(text.data(), text.size());
  for (std::string figure; RE2::FindAndConsume(&rest, *kFigure, &figure);)
    figures.insert(absl::StrReplaceAll(figure, {{",", ""}}));
  return figures;
}

bool SayTheSame(const Note& a, const Note& b) {
  const std::vector<Term> ours = Distinct(Terms(a.text()));
  const std::vector<Term> theirs = Distinct(Terms(b.text()));
  return Shared(ours, theirs) * size_t{2} > std::min(ours.size(), theirs.size());
}

}  // namespace

bool InventsFigures(absl::string_view text, absl::string_view source) {
  return std::ranges::any_of(FiguresIn(text), [&](const std::string& figure) {
    return figure.size() >= kExactDigits && !absl::StrContains(source, figure) && !FiguresIn(source).contains(figure);
  });
}

storage::Summary MakeDraft(const std::vector<Note>& written, absl::Span<const Notes* const> messages,
                           const v1::HistoryOptions& options, const TokenCounter& counter) {
  storage::Summary draft = Summarise(messages, {}, options, counter);
  google::protobuf::RepeatedPtrField<Note> extracted;
  extracted.Swap(draft.mutable_notes());
  const bool secret = std::ranges::any_of(messages, &Notes::do_not_remember);
  std::set<std::string> figures;
  for (const Note& note : written) {
    if (options.retention() == v1::RETENTION_DECISIONS_ONLY && note.kind() != storage::NOTE_KIND_DECISION) continue;
    const auto repeats = [&](const Note& todo) {
      return todo.kind() == storage::NOTE_KIND_TODO && SayTheSame(note, todo);
    };
    if (note.kind() == storage::NOTE_KIND_TODO && std::ranges::any_of(extracted, repeats)) continue;
    Note& added = *draft.add_notes() = note;
    added.set_first_sequence(draft.first_sequence());
    added.set_sequence(draft.last_sequence());
    added.set_do_not_remember(secret);
    figures.merge(FiguresIn(note.text()));
  }
  for (Note& note : extracted) {
    if (note.kind() == storage::NOTE_KIND_TODO || std::ranges::includes(figures, FiguresIn(note.text()))) continue;
    if (note.kind() == storage::NOTE_KIND_GOAL) {  // There is only one.
      note.set_kind(storage::NOTE_KIND_CONCLUSION);
      note.set_key("user");
    }
    note.set_worth(worth::kPutBack);
    *draft.add_notes() = std::move(note);
  }
  // Not to be shown: they tell AdoptDraft which values have been replaced since.
  for (const Notes* message : messages) {
    for (const Note& note : message->notes) {
      if (note.kind() == storage::NOTE_KIND_STATED && note.worth() >= worth::kStated) *draft.add_notes() = note;
    }
  }
  return draft;
}

bool IsCoveredBy(const storage::Summary& summary, const Note& note) {
  return note.first_sequence() == 0 && note.kind() < storage::NOTE_KIND_TODO &&
         std::ranges::any_of(
             summary.notes(),
             [&](const Note& written) { return written.first_sequence() > 0 && IsFrom(note.sequence(), written); });
}

void AdoptDraft(const storage::Summary& draft, const v1::HistoryOptions& options, const TokenCounter& counter,
                storage::Digest& digest) {
  std::vector<absl::string_view> outdated;
  for (const Note& stated : draft.notes()) {
    const auto replaces = [&](const Note& entity) {
      return entity.kind() == stated.kind() && entity.key() == stated.key() && entity.text() != stated.text();
    };
    if (stated.kind() == storage::NOTE_KIND_STATED && std::ranges::any_of(digest.entities(), replaces))
      outdated.push_back(stated.text());
  }
  storage::Summary* home = digest.mutable_summaries(0);
  for (storage::Summary& summary : *digest.mutable_summaries()) {
    EraseIf(*summary.mutable_notes(), [&](const Note& note) { return IsCoveredBy(draft, note); });
    if (summary.first_sequence() <= draft.first_sequence()) home = &summary;
  }
  for (const Note& note : draft.notes()) {
    const auto holds = [&](absl::string_view value) { return absl::StrContains(note.text(), value); };
    if (note.kind() != storage::NOTE_KIND_STATED && std::ranges::none_of(outdated, holds)) *home->add_notes() = note;
  }
  Trim(options.summaries_tokens(), counter, *home);
}

}  // namespace contextd
