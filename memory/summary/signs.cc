#include "memory/summary/signs.h"

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/unicode.h"
#include "memory/session/message.h"
#include "re2/re2.h"

namespace contextd {
namespace {

// Only so much of each message is searched for ids.
constexpr size_t kBytesSearched = 8 << 10;
constexpr size_t kManyLines = 4;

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

  void Note(absl::string_view id, Line& line) const {
    auto start = std::ranges::upper_bound(starts_, line.sequence(), {}, &Start::sequence);
    if (start == starts_.end()) return;
    const Start& end = starts_.end() - start > kMessagesSearched ? start[kMessagesSearched] : Start{};
    const auto holds = [&](absl::string_view text, size_t from, size_t to) {
      return absl::StrContains(text.substr(from, to - from), id);
    };
    line.set_passed_on(holds(arguments_, start->arguments, end.arguments));
    line.set_mentioned(line.mentioned() || line.passed_on() || holds(speech_, start->speech, end.speech));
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
void CreditValues(const LineList& lines, std::vector<Signs>& signs) {
  absl::flat_hash_set<std::string> seen;
  const auto credit = [&](size_t i) {
    for (std::string& value : ValuesIn(lines[i])) signs[i].new_values += seen.insert(std::move(value)).second ? 1 : 0;
  };
  for (size_t i = 0; i < lines.size(); ++i) {
    if (IsPerson(lines[i]) && !lines[i].pasted()) credit(i);
  }
  for (size_t i = 0; i < lines.size(); ++i) {
    if (IsAssistant(lines[i])) credit(i);
  }
}

// Later calls are made with ids, so each is credited to the first part of a result that holds it.
void CreditIds(const LineList& lines, std::vector<Signs>& signs) {
  absl::flat_hash_set<absl::string_view> seen;
  for (size_t i = 0; i < lines.size(); ++i) {
    int found = 0;
    for (const storage::Field& field : lines[i].fields())
      found += field.identifies() && seen.insert(field.value()).second ? 1 : 0;
    if (IsResult(lines[i])) signs[i].new_values = found;
  }
}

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

float Novelty(size_t line, const LineList& lines, const Subjects& subjects) {
  const auto is_new = [&](Term term) {
    const absl::Span<const size_t> holders = absl::MakeConstSpan(subjects.holders(term)).subspan(0, 8 * kManyLines);
    return std::ranges::none_of(holders,
                                [&](size_t i) { return i < line && (IsPerson(lines[i]) || !IsPerson(lines[line])); });
  };
  const std::vector<Term>& terms = subjects.terms(line);
  return static_cast<float>(std::ranges::count_if(terms, is_new)) / static_cast<float>(terms.size() + 1);
}

bool IsTakenUp(size_t line, const LineList& lines, const Subjects& subjects) {
  const int64_t reply = lines[line].next().empty() ? 0 : lines[line].next(0) / kPositions;
  const auto is_taken_up = [&](Term term) {
    const absl::Span<const size_t> holders = absl::MakeConstSpan(subjects.holders(term)).subspan(0, kManyLines);
    return holders[0] == line && std::ranges::any_of(holders, [&](size_t i) { return lines[i].sequence() == reply; });
  };
  return std::ranges::count_if(subjects.terms(line), is_taken_up) > 1;
}

void FindUsedLists(const LineList& lines, std::vector<Signs>& signs) {
  absl::flat_hash_set<int64_t> used;
  for (const Line& line : lines) {
    if (line.form() == storage::FORM_ROW && line.passed_on()) used.insert(line.sequence());
  }
  for (size_t i = 0; i < lines.size(); ++i)
    signs[i].list_was_used = lines[i].form() == storage::FORM_ROW && used.contains(lines[i].sequence());
}

// Whether several earlier calls were made with one of its ids, so that the conversation is about that. It counts this
// one.
bool IsAboutKnownId(const Line& call, absl::flat_hash_map<absl::string_view, int>& passed) {
  bool known = false;
  for (const storage::Field& field : call.fields()) known |= field.identifies() && passed[field.value()]++ > 1;
  return known;
}

void FindRepeats(const LineList& lines, std::vector<Signs>& signs) {
  absl::flat_hash_set<std::string> seen;
  for (size_t i = lines.size(); i-- > 0;) {
    const Line& line = lines[i];
    const bool counts = line.answers() || (line.changes() && !line.on_file()) || (IsPerson(line) && line.pasted());
    const std::string text = absl::StrCat(line.speaker(), "\n", line.todo_list() ? "" : Said(line));
    signs[i].repeated = !seen.insert(text).second && !counts;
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
      if (field.identifies() && !line.passed_on()) usage.Note(field.value(), line);
    }
  }
  std::erase_if(lines,
                [&](const Line& line) { return line.identity() != 0 && line.sequence() < newest[line.identity()]; });
}

std::vector<Signs> SignsOf(const LineList& lines, const Subjects& subjects) {
  std::vector<Signs> all(lines.size());
  // An object's id is in its call or in its first part.
  Signs object;
  absl::flat_hash_map<absl::string_view, int> passed;
  for (size_t i = 0; i < lines.size(); ++i) {
    const Line& line = lines[i];
    Signs& signs = all[i];
    if (IsPerson(line)) signs.common_words = Commonness(i, lines, subjects);
    if (IsSpeech(line)) signs.new_words = Novelty(i, lines, subjects);
    signs.taken_up = IsAssistant(line) && IsTakenUp(i, lines, subjects);
    if (IsCall(line)) object = {.passed_on = IsAboutKnownId(line, passed)};
    if (IsCall(line) || (IsResult(line) && line.position() == 1)) {
      object.mentioned |= line.mentioned();
      object.passed_on |= line.passed_on();
    }
    const bool of_object = line.form() == storage::FORM_OBJECT;
    signs.mentioned = line.mentioned() || (of_object && object.mentioned);
    signs.passed_on = line.passed_on() || (of_object && object.passed_on);
  }
  CreditValues(lines, all);
  CreditIds(lines, all);
  FindUsedLists(lines, all);
  FindRepeats(lines, all);
  return all;
}

}  // namespace contextd
