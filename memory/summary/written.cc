#include "memory/summary/written.h"

#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "base/erase_if.h"
#include "base/status.h"
#include "memory/session/message.h"
#include "memory/session/quotable.h"
#include "re2/re2.h"
#include "retrieval/text/blocks.h"

namespace contextd {
namespace {

using storage::Note;

// A shorter figure may be a count that the model made itself.
constexpr size_t kExactDigits = 3;
constexpr size_t kLongestNote = 2000;
constexpr size_t kMostItems = 40;
// Unless the agent says otherwise, a model's summary takes a quarter of the slot, within these.
constexpr int kLeastSummary = 150;
constexpr int kMostSummary = 1500;

struct Section {
  const char* name;
  const char* label;
  storage::NoteKind kind;
};

// In the order that they give way, last first.
constexpr auto kSections = std::to_array<Section>({{"goal", "Goal: ", storage::NOTE_KIND_GOAL},
                                                   {"rules", "Rule: ", storage::NOTE_KIND_CONSTRAINT},
                                                   {"todos", "Todo: ", storage::NOTE_KIND_TODO},
                                                   {"decisions", "Decision: ", storage::NOTE_KIND_DECISION},
                                                   {"conclusions", "Conclusion: ", storage::NOTE_KIND_CONCLUSION}});

// "1,200.50" is 1200 and 50.
std::set<std::string> FiguresIn(absl::string_view text) {
  static const LazyRE2 kFigure = {R"((\d{1,3}(?:,\d{3})+\b|\d+))"};
  std::set<std::string> figures;
  re2::StringPiece rest(text.data(), text.size());
  for (std::string figure; RE2::FindAndConsume(&rest, *kFigure, &figure);)
    figures.insert(absl::StrReplaceAll(figure, {{",", ""}}));
  return figures;
}

void AddNote(storage::NoteKind kind, const std::string& text, storage::Summary& summary) {
  if (IsBlank(text)) return;
  Note& note = *summary.add_notes();
  note.set_kind(kind);
  note.set_text(text);
}

bool Covers(const storage::Summary& outer, const storage::Summary& inner) {
  return outer.first_sequence() <= inner.first_sequence() && inner.last_sequence() <= outer.last_sequence();
}

std::string Heading(const storage::Summary& summary) {
  if (summary.last_sequence() == 0) return "Handed over from another session:";
  return absl::StrCat("Summary of messages ", std::max<int64_t>(summary.first_sequence(), 1), " to ",
                      summary.last_sequence(), ", written by ",
                      summary.writer() == storage::WRITER_MODEL ? "a model:" : "the application:");
}

}  // namespace

int SummaryTokens(const v1::HistoryOptions& options, int history_allowance) {
  const int one = options.has_summary_tokens() ? options.summary_tokens()
                                               : std::clamp(history_allowance / 4, kLeastSummary, kMostSummary);
  return options.has_summaries_tokens() ? std::min(one, options.summaries_tokens()) : one;
}

bool InventsFigures(absl::string_view text, absl::string_view source) {
  return std::ranges::any_of(FiguresIn(text), [&](const std::string& figure) {
    return figure.size() >= kExactDigits && !absl::StrContains(source, figure) && !FiguresIn(source).contains(figure);
  });
}

absl::StatusOr<storage::Summary> ReadModelSummary(const Json& reply, absl::string_view source) {
  storage::Summary summary;
  summary.set_writer(storage::WRITER_MODEL);
  summary.set_states_rules(!reply["rules"].items.empty() && reply["rules"].items.size() <= kMostItems);
  CredentialFilter credentials;
  credentials.Filter(source);  // To learn their values.
  for (const Section& section : kSections) {
    const Json& given = reply[section.name];
    if (given.is_null()) continue;
    for (const Json& item :
         given.is_array() ? absl::MakeConstSpan(given.items).subspan(0, kMostItems) : absl::MakeConstSpan(&given, 1)) {
      if (!item.is_string()) return Invalid(section.name, ": must hold strings");
      const std::string line = credentials.Filter(OneLine(item.text));
      if (line.size() > kLongestNote || InventsFigures(line, source)) {
        // The record's own quotation of a rule must not go with it.
        if (section.kind == storage::NOTE_KIND_CONSTRAINT) summary.set_states_rules(false);
      } else if (std::ranges::count(summary.notes(), line, &Note::text) == 0) {
        AddNote(section.kind, line, summary);
      }
    }
  }
  if (summary.notes().empty()) return Invalid("it has no goal, conclusion, decision or todo that can be used");
  return summary;
}

Json SummaryAsJson(const storage::Summary& summary, int room, const TokenCounter& counter) {
  Json json = Json::Object();
  for (const Section& section : kSections) {
    Json texts = Json::Array();
    for (const Note& note : summary.notes()) {
      if (note.kind() != section.kind) continue;
      room -= counter.Count(Quoted(note.text())) + 1;
      if (room >= 0) texts.items.push_back(Json::String(note.text()));
    }
    if (!texts.items.empty()) json.Add(section.name, section.kind == storage::NOTE_KIND_GOAL ? texts.items[0] : texts);
  }
  return json;
}

storage::Summary CallersSummary(const v1::Summary& given) {
  storage::Summary summary;
  summary.set_writer(storage::WRITER_CALLER);
  summary.set_states_rules(!given.rules().empty());
  AddNote(storage::NOTE_KIND_GOAL, given.goal(), summary);
  for (const std::string& text : given.rules()) AddNote(storage::NOTE_KIND_CONSTRAINT, text, summary);
  for (const std::string& text : given.todos()) AddNote(storage::NOTE_KIND_TODO, text, summary);
  for (const std::string& text : given.decisions()) AddNote(storage::NOTE_KIND_DECISION, text, summary);
  for (const std::string& text : given.conclusions()) AddNote(storage::NOTE_KIND_CONCLUSION, text, summary);
  return summary;
}

void SetCoverage(const Coverage& coverage, storage::Summary& summary) {
  summary.set_first_sequence(coverage.first);
  summary.set_last_sequence(coverage.last);
  for (Note& note : *summary.mutable_notes()) note.set_do_not_remember(coverage.do_not_remember);
}

void AdoptSummary(storage::Summary summary, storage::Digest& digest) {
  auto& summaries = *digest.mutable_summaries();
  EraseIf(summaries,
          [&](const storage::Summary& old) { return old.writer() == summary.writer() && Covers(summary, old); });
  summaries.Add(std::move(summary));
  std::stable_sort(summaries.pointer_begin(), summaries.pointer_end(),
                   [](const auto* a, const auto* b) { return a->last_sequence() < b->last_sequence(); });
}

bool IsSuperseded(const storage::Summary& summary, const storage::Digest& digest) {
  return std::ranges::any_of(digest.summaries(), [&](const storage::Summary& other) {
    return &other != &summary && !other.partial() && Covers(other, summary) &&
           other.last_sequence() > summary.last_sequence();
  });
}

int FitSummaries(int room, const TokenCounter& counter, storage::Digest& digest) {
  struct Placed {
    Note* note;
    int summary;
  };
  // Newest first. A record that was handed over thus loses its oldest entries, which the later ones may amend.
  std::vector<Placed> order;
  std::vector<int> headings(digest.summaries_size());
  for (int i = digest.summaries_size(); i-- > 0;) {
    storage::Summary& summary = *digest.mutable_summaries(i);
    headings[i] = counter.Count(Heading(summary)) + 1;
    const bool superseded = IsSuperseded(summary, digest);
    for (int j = summary.notes_size(); j-- > 0;) {
      summary.mutable_notes(j)->set_hidden(true);
      if (!superseded) order.push_back({summary.mutable_notes(j), i});
    }
  }
  std::ranges::stable_sort(order, {}, [](const Placed& placed) {
    return std::ranges::find(kSections, placed.note->kind(), &Section::kind) - kSections.begin();
  });
  int used = 0;
  bool entries_cut = false;
  for (const auto& [note, summary] : order) {
    const bool is_entry = note->kind() == storage::NOTE_KIND_ENTRY;
    const int tokens = headings[summary] + counter.Count(NoteLine(*note)) + 1;
    note->set_hidden(used + tokens > room || (is_entry && entries_cut));
    entries_cut |= is_entry && note->hidden();
    if (note->hidden()) continue;
    used += tokens;
    headings[summary] = 0;
  }
  return used;
}

std::vector<std::string> WrittenEntries(const storage::Summary& summary) {
  std::vector<std::string> entries;
  for (const Note& note : summary.notes()) {
    if (note.hidden()) continue;
    if (entries.empty()) entries.push_back(Heading(summary));
    entries.push_back(NoteLine(note));
  }
  return entries;
}

std::string NoteLine(const Note& note) {
  if (note.kind() == storage::NOTE_KIND_ENTRY) return note.text();
  const auto* const section = std::ranges::find(kSections, note.kind(), &Section::kind);
  if (section != kSections.end()) return absl::StrCat(section->label, Fenced(note.text()));
  return absl::StrCat("Value: ", Fenced(absl::StrCat(note.key(), note.key().empty() ? "" : ": ", note.text())));
}

}  // namespace contextd
