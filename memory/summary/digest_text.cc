#include "memory/summary/digest_text.h"

#include <algorithm>
#include <map>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "memory/summary/notes.h"
#include "retrieval/text/blocks.h"

namespace contextd {
namespace {

using storage::Note;

constexpr int64_t kMessagesPerPoint = 8;
constexpr int64_t kMostFaded = 25;

// Whether `text` holds `value` other than inside a longer word or number.
bool Holds(absl::string_view text, absl::string_view value) {
  const auto joins = [](char a, char b) { return absl::ascii_isalnum(a) && absl::ascii_isalnum(b); };
  for (size_t at = 0; (at = text.find(value, at)) != absl::string_view::npos; ++at) {
    const size_t end = at + value.size();
    if ((at == 0 || !joins(text[at - 1], value.front())) && (end == text.size() || !joins(value.back(), text[end]))) {
      return true;
    }
  }
  return false;
}

std::string Heading(const Note& entity) { return entity.key().empty() ? "Mentioned" : entity.key(); }

std::string Heading(const storage::Summary& summary) {
  if (summary.last_sequence() == 0) return "Handed over";
  if (summary.first_sequence() == 0) return absl::StrCat("Up to message ", summary.last_sequence());
  return absl::StrCat("Messages ", summary.first_sequence(), "-", summary.last_sequence());
}

// A space before a Latin letter is free; before anything else it is a token of its own.
absl::string_view Separator(const Note& entity) { return absl::ascii_isalpha(entity.text()[0]) ? "; " : ";"; }

struct Candidate {
  Note* note;
  std::string heading;  // The line that must be there for it to be shown, if any.
};

std::vector<Candidate> ByStanding(storage::Digest& digest) {
  std::vector<Candidate> candidates;
  for (Note& note : *digest.mutable_constraints()) candidates.push_back({&note});
  for (Note& note : *digest.mutable_entities()) candidates.push_back({&note, Heading(note)});
  for (storage::Summary& summary : *digest.mutable_summaries()) {
    for (Note& note : *summary.mutable_notes()) candidates.push_back({&note, Heading(summary)});
  }
  int64_t newest = 0;
  for (const Candidate& candidate : candidates) newest = std::max(newest, candidate.note->sequence());
  std::ranges::stable_sort(candidates, std::greater(), [&](const Candidate& c) { return Standing(*c.note, newest); });
  return candidates;
}

}  // namespace

std::string NoteLine(const Note& note) {
  static constexpr auto kLabels =
      std::to_array<absl::string_view>({"", "Goal", "Conclusion", "Decision", "Todo", "Rule"});
  if (note.kind() == storage::NOTE_KIND_CONCLUSION && !note.key().empty())
    return absl::StrCat("User said: ", note.text());
  return absl::StrCat(kLabels.at(note.kind()), note.key().empty() ? "" : absl::StrCat(" (", note.key(), ")"), ": ",
                      note.text());
}

std::pair<int64_t, int64_t> Standing(const Note& note, int64_t newest) {
  const bool lasts = note.worth() >= worth::kUserTodo;
  const int64_t faded = lasts ? 0 : std::min((newest - note.sequence()) / kMessagesPerPoint, kMostFaded);
  return {note.worth() - faded, note.sequence()};
}

void FitDigest(const DigestRoom& room, const TokenCounter& counter, storage::Digest& digest) {
  int left = room.tokens - counter.Count(Block(Label::kSummary, ""));
  int left_for_entities = room.entity_tokens;
  absl::flat_hash_set<std::string> headings = {""};
  std::string shown_text;
  std::vector<Note*> shown;
  for (const auto& [note, heading] : ByStanding(digest)) {
    note->set_hidden(true);
    const bool entity = note->kind() >= storage::NOTE_KIND_STATED;
    if (note->kind() >= storage::NOTE_KIND_CONSTRAINT && Holds(room.raw_text, note->text()) &&
        (note->kind() != storage::NOTE_KIND_STATED || note->sequence() > room.folded_through)) {
      continue;
    }
    if (note->kind() > storage::NOTE_KIND_STATED && Holds(shown_text, note->text())) continue;
    const int cost =
        (entity ? counter.Count(absl::StrCat(Separator(*note), note->text())) : counter.Count(NoteLine(*note) + "\n")) +
        (headings.contains(heading) ? 0 : counter.Count(heading) + 1);
    if (cost > left || (entity && cost > left_for_entities)) continue;
    left -= cost;
    left_for_entities -= entity ? cost : 0;
    headings.insert(heading);
    absl::StrAppend(&shown_text, note->text(), "\n");
    note->set_hidden(false);
    shown.push_back(note);
  }
  // Counts do not add up exactly across joins.
  for (; !shown.empty() && !counter.Fits(DigestBlock(digest), room.tokens); shown.pop_back())
    shown.back()->set_hidden(true);
}

std::string DigestBlock(const storage::Digest& digest) {
  std::string text;
  for (const Note& note : digest.constraints()) {
    if (!note.hidden()) absl::StrAppend(&text, NoteLine(note), "\n");
  }
  for (const storage::Summary& summary : digest.summaries()) {
    std::string heading = Heading(summary) + "\n";
    for (const Note& note : summary.notes()) {
      if (!note.hidden()) absl::StrAppend(&text, std::exchange(heading, ""), NoteLine(note), "\n");
    }
  }
  std::map<std::pair<absl::string_view, bool>, std::string> rows;  // A stated value has a row to itself.
  for (const Note& note : digest.entities()) {
    if (note.hidden()) continue;
    std::string& row = rows[{note.key(), note.kind() == storage::NOTE_KIND_STATED}];
    absl::StrAppend(&row, row.empty() ? Heading(note) + ": " : std::string(Separator(note)), note.text());
  }
  for (const auto& [key, row] : rows) absl::StrAppend(&text, row, "\n");
  return text.empty() ? text : Block(Label::kSummary, absl::StripSuffix(text, "\n"));
}

}  // namespace contextd
