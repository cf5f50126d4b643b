#include "memory/summary/rank.h"

#include <cmath>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/unicode.h"
#include "memory/session/message.h"
#include "re2/re2.h"
#include "retrieval/text/cues.h"

namespace contextd {
namespace {

// Only so much of each message is searched for ids.
constexpr size_t kBytesSearched = 8 << 10;
// What a record gains when a later message mentions its id, and when a later call is made with it.
constexpr int kMentioned = 9;
constexpr int kPassedOn = 14;
constexpr int kChosen = 8;
// For each unit of Meaning::lasting above the mean.
constexpr float kLasting = 30;
// An embedder says less of a shorter one.
constexpr float kFullSentenceBytes = 80;
// What a person's line loses when all of its words are in many other lines.
constexpr float kCommonplace = 16;
constexpr size_t kManyLines = 4;
// Between a line whose words are all new and one whose words are all old.
constexpr float kNovel = 20;
constexpr float kUsualNovelty = 0.6F;
// For each value that no better line holds, up to two.
constexpr int kNewValue = 12;
constexpr int kNewId = 6;
constexpr int kTakenUp = 8;
constexpr int kRepeated = 30;
// What a line loses each time that its age, in tens of messages, or its size, in twenties of tokens, doubles.
constexpr float kAgeing = 2.5F;
constexpr float kBulk = 2;

// The arguments and the speech of a run of messages, for finding ids in.
class Usage {
 public:
  explicit Usage(Entries entries) {
    for (const storage::LogEntry* entry : entries) {
      const v1::Message& message = entry->message();
      if (entry->has_call()) continue;
      starts_.push_back({message.sequence(), arguments_.size(), speech_.size()});
      for (const v1::ToolCall& call : message.tool_calls())
        absl::StrAppend(&arguments_, Prefix(call.arguments_json(), kBytesSearched), "\n");
      absl::StrAppend(&speech_, Prefix(TextOf(message), kBytesSearched), "\n");
    }
  }

  int WorthOf(absl::string_view id, int64_t after) const {
    auto start = std::ranges::upper_bound(starts_, after, {}, &Start::sequence);
    if (start == starts_.end()) return 0;
    const Start& end = starts_.end() - start > kMessagesSearched ? start[kMessagesSearched] : Start{};
    const auto holds = [&](absl::string_view text, size_t from, size_t to) {
      return absl::StrContains(text.substr(from, to - from), id);
    };
    if (holds(arguments_, start->arguments, end.arguments)) return kPassedOn;
    return holds(speech_, start->speech, end.speech) ? kMentioned : 0;
  }

 private:
  // It keeps the cost of one very long import in step with its length.
  static constexpr int kMessagesSearched = 100;
  struct Start {
    int64_t sequence = 0;
    size_t arguments = std::string::npos;
    size_t speech = std::string::npos;
  };

  std::vector<Start> starts_;
  std::string arguments_;
  std::string speech_;
};

// Figures, codes, and capitalised words inside a sentence.
std::vector<std::string> ValuesIn(const Line& line) {
  static const LazyRE2 kListNumber = {R"(\d{1,2}[.)、])"};
  static const LazyRE2 kValue = {
      R"(([A-Za-z]*\d(?:[\w:./,-]*\w)?\p{Han}?)|[^.!?:*#|-] (\p{Lu}[\pL]{2,}(?: \p{Lu}[\pL]+)*))"};
  std::vector<std::string> values;
  re2::StringPiece rest(Said(line).data(), Said(line).size());
  if (line.item()) RE2::Consume(&rest, *kListNumber);
  for (std::string figure, name; RE2::FindAndConsume(&rest, *kValue, &figure, &name);) {
    // The capitals in a list are mostly those of its labels.
    if (name.empty() || !line.item()) values.push_back(figure + name);
  }
  return values;
}

// Each value is credited to one line: the first of a person's that holds it, or else the assistant's first.
void CreditValues(const LineList& lines, std::vector<int>& worths) {
  absl::flat_hash_set<std::string> seen;
  const auto credit = [&](size_t i) {
    int found = 0;
    for (std::string& value : ValuesIn(lines[i])) found += seen.insert(std::move(value)).second ? 1 : 0;
    // A story has figures and names too.
    const bool story = IsPerson(lines[i]) && HasCue(Said(lines[i]), Cue::kNarrates);
    worths[i] += kNewValue * std::min(found, 2) / (story ? 4 : 1);
  };
  for (size_t i = 0; i < lines.size(); ++i) {
    if (IsPerson(lines[i]) && !lines[i].pasted()) credit(i);
  }
  for (size_t i = 0; i < lines.size(); ++i) {
    if (IsAssistant(lines[i])) credit(i);
  }
}

// Later calls are made with ids, so each is credited to the first part of a result that holds it.
void CreditIds(const LineList& lines, std::vector<int>& worths) {
  absl::flat_hash_set<absl::string_view> seen;
  for (size_t i = 0; i < lines.size(); ++i) {
    int found = 0;
    for (const storage::Field& field : lines[i].fields())
      found += field.identifies() && seen.insert(field.value()).second ? 1 : 0;
    if (IsResult(lines[i]) && found > 0) worths[i] += kNewId + std::min(found, kNewId);
  }
}

// The share of a person's words that are in many other lines of theirs.
float Commonness(size_t line, const LineList& lines, const Subjects& subjects) {
  int common = 0;
  for (const Term term : subjects.terms(line)) {
    const absl::Span<const size_t> holders = absl::MakeConstSpan(subjects.holders(term)).subspan(0, 8 * kManyLines);
    common +=
        std::cmp_greater_equal(std::ranges::count_if(holders, [&](size_t i) { return IsPerson(lines[i]); }), kManyLines)
            ? 1
            : 0;
  }
  return static_cast<float>(common) / static_cast<float>(std::max<size_t>(subjects.terms(line).size(), 1));
}

// The share of a line's words that no earlier line of a person's has, or for the assistant's, no earlier line at all.
// It finds names in a script that has no capitals.
float Novelty(size_t line, const LineList& lines, const Subjects& subjects) {
  const auto is_new = [&](Term term) {
    const absl::Span<const size_t> holders = absl::MakeConstSpan(subjects.holders(term)).subspan(0, 8 * kManyLines);
    return std::ranges::none_of(holders,
                                [&](size_t i) { return i < line && (IsPerson(lines[i]) || !IsPerson(lines[line])); });
  };
  const std::vector<Term>& terms = subjects.terms(line);
  return static_cast<float>(std::ranges::count_if(terms, is_new)) / static_cast<float>(terms.size() + 1);
}

// Whether the person's next message uses words that this line brought into the conversation.
bool IsTakenUp(size_t line, const LineList& lines, const Subjects& subjects) {
  const int64_t reply = lines[line].next().empty() ? 0 : lines[line].next(0) / kPositions;
  const auto is_taken_up = [&](Term term) {
    const absl::Span<const size_t> holders = absl::MakeConstSpan(subjects.holders(term)).subspan(0, kManyLines);
    return holders[0] == line && std::ranges::any_of(holders, [&](size_t i) { return lines[i].sequence() == reply; });
  };
  return std::ranges::count_if(subjects.terms(line), is_taken_up) > 1;
}

// Once a row has been used in a call, the rest of its list is what was passed over.
void FavourChosenRows(const LineList& lines, std::vector<int>& worths) {
  const auto is_row = [](const Line& line) { return IsResult(line) && line.worth() <= worth::kRow; };
  absl::flat_hash_set<int64_t> chosen_from;
  for (const Line& line : lines) {
    if (is_row(line) && line.use() >= kPassedOn) chosen_from.insert(line.sequence());
  }
  for (size_t i = 0; i < lines.size(); ++i) {
    if (is_row(lines[i]) && chosen_from.contains(lines[i].sequence()))
      worths[i] += lines[i].use() >= kPassedOn ? kChosen : -kChosen;
  }
}

// Whether several earlier calls were made with one of its ids, so that the conversation is about that. It counts this
// one.
bool IsAboutKnownId(const Line& call, absl::flat_hash_map<absl::string_view, int>& passed) {
  bool known = false;
  for (const storage::Field& field : call.fields()) known |= field.identifies() && passed[field.value()]++ > 1;
  return known;
}

// A line that a later one repeats says nothing new, unless it changed something or answered something.
void DiscountRepeats(const LineList& lines, std::vector<int>& worths) {
  absl::flat_hash_set<std::string> seen;
  for (size_t i = lines.size(); i-- > 0;) {
    const Line& line = lines[i];
    const bool counts = line.answers() || (line.changes() && !line.on_file()) || (IsPerson(line) && line.pasted());
    const std::string text = absl::StrCat(line.speaker(), "\n", line.todo_list() ? "" : Said(line));
    if (!seen.insert(text).second && !counts) worths[i] -= line.todo_list() ? worth::kTodoList : kRepeated;
  }
}

}  // namespace

void NoteUses(Entries entries, LineList& lines) {
  const Usage usage(entries);
  absl::flat_hash_map<uint64_t, int64_t> newest;
  for (Line& line : lines) {
    if (line.identity() != 0) newest[line.identity()] = line.sequence();
    if (line.on_file() || line.changes()) continue;
    for (const storage::Field& field : line.fields()) {
      if (field.identifies() && line.use() < kPassedOn)
        line.set_use(std::max(line.use(), usage.WorthOf(field.value(), line.sequence())));
    }
  }
  std::erase_if(lines,
                [&](const Line& line) { return line.identity() != 0 && line.sequence() < newest[line.identity()]; });
}

void WeighMeanings(const Meanings& meanings, LineList& lines) {
  float mean = 0;
  for (const auto& [sentence, meaning] : meanings) mean += meaning.lasting / static_cast<float>(meanings.size());
  for (Line& line : lines) {
    const auto found = meanings.find(Said(line));
    if (!IsPerson(line) || line.compared() || found == meanings.end()) continue;
    const float trust = std::min(1.0F, static_cast<float>(Said(line).size()) / kFullSentenceBytes);
    line.set_worth(line.worth() + static_cast<int>(std::lround(kLasting * trust * (found->second.lasting - mean))));
  }
}

std::vector<int> Rank(const LineList& lines, const Subjects& subjects, absl::Span<const int> sizes) {
  std::vector<int> worths(lines.size());
  int object_use = 0;
  absl::flat_hash_map<absl::string_view, int> passed;
  for (size_t i = 0; i < lines.size(); ++i) {
    const Line& line = lines[i];
    const float age = std::log2(1 + (static_cast<float>(lines.back().sequence() - line.sequence()) / 10));
    const bool lasts = line.standing() || line.todo_list() || line.kind() == storage::LINE_KIND_INSTRUCTION;
    float loss = kAgeing * age / (lasts ? 4 : 1);
    if (!IsCall(line)) loss += kBulk * std::log2(std::max(static_cast<float>(sizes[i]) / 20, 1.0F));
    if (IsPerson(line) && !line.standing()) loss += kCommonplace * Commonness(i, lines, subjects);
    if (IsSpeech(line) && line.worth() >= worth::kBriefReply)
      loss -= kNovel * (Novelty(i, lines, subjects) - kUsualNovelty);
    const int gain = IsAssistant(line) && IsTakenUp(i, lines, subjects) ? kTakenUp : 0;
    // The parts of one object share in the use of its id, which its call or its first part holds.
    if (IsCall(line)) object_use = std::max(line.use(), IsAboutKnownId(line, passed) ? kPassedOn : 0);
    if (IsResult(line) && line.position() == 1) object_use = std::max(object_use, line.use());
    const int use = IsResult(line) && line.worth() > worth::kRow ? std::max(line.use(), object_use) : line.use();
    worths[i] = line.worth() + use + gain - static_cast<int>(std::lround(loss));
  }
  CreditValues(lines, worths);
  CreditIds(lines, worths);
  FavourChosenRows(lines, worths);
  DiscountRepeats(lines, worths);
  return worths;
}

}  // namespace contextd
