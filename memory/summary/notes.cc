#include "memory/summary/notes.h"

#include <re2/re2.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "base/unicode.h"
#include "memory/session/message.h"
#include "memory/summary/entities.h"
#include "retrieval/text/cues.h"
#include "retrieval/text/sentences.h"

namespace contextd {
namespace {

constexpr size_t kBytesRead = 64 << 10;
constexpr size_t kLongestNote = 400;
constexpr size_t kShortestRemark = 24;

// Splits after commas and semicolons. The pieces cover `sentence`.
std::vector<absl::string_view> Clauses(absl::string_view sentence) {
  static const LazyRE2 kClause = {"(.+?(?:[,;] |[，；]|$))"};
  std::vector<absl::string_view> clauses;
  re2::StringPiece rest(sentence.data(), sentence.size());
  for (re2::StringPiece clause; RE2::Consume(&rest, *kClause, &clause);)
    clauses.emplace_back(clause.data(), clause.size());
  return clauses;
}

// The sentences outside code fences, without list markers. One too long for a note comes in runs of clauses.
std::vector<absl::string_view> Statements(absl::string_view text) {
  std::vector<absl::string_view> statements;
  bool in_code = false;
  for (absl::string_view sentence : Sentences(text)) {
    if (absl::StartsWith(sentence, "```")) in_code = !in_code;
    if (in_code || absl::StartsWith(sentence, "```")) continue;
    if (absl::StartsWith(sentence, "- ") || absl::StartsWith(sentence, "* ")) sentence.remove_prefix(2);
    if (sentence.size() <= kLongestNote) {
      statements.push_back(sentence);
      continue;
    }
    const size_t first = statements.size();
    for (const absl::string_view clause : Clauses(sentence)) {
      if (statements.size() > first && statements.back().size() + clause.size() <= kLongestNote) {
        statements.back() = Spanning(statements.back(), clause);
      } else {
        statements.push_back(clause);
      }
    }
  }
  return statements;
}

// The part of a sentence that asserts something: all of it, or what comes before the clause that asks.
absl::string_view Assertion(absl::string_view sentence) {
  if (!HasCue(sentence, Cue::kQuestion)) return sentence;
  const std::vector<absl::string_view> clauses = Clauses(sentence);
  return clauses.size() < 2 ? absl::string_view() : sentence.substr(0, sentence.size() - clauses.back().size());
}

class Reader {
 public:
  Reader(bool from_user, Notes& notes) : from_user_(from_user), notes_(notes) {}

  void Read(absl::string_view sentence) {
    NoteEntities(sentence, from_user_, notes_);
    if (HasCue(sentence, Cue::kSmallTalk)) return;
    const absl::string_view assertion = Assertion(sentence);
    const absl::string_view speaker = from_user_ ? "" : "assistant";
    const bool todo = HasCue(assertion, Cue::kTodo);
    if (!todo && HasCue(assertion, Cue::kDone) && !HasCue(assertion, Cue::kNotDone)) {
      notes_.completions.emplace_back(assertion);
    }
    if (const int rule = from_user_ ? RuleWorth(assertion) : 0; rule > 0) {
      Add(storage::NOTE_KIND_CONSTRAINT, rule, assertion);
    } else if (todo) {
      Add(storage::NOTE_KIND_TODO, from_user_ ? worth::kUserTodo : worth::kAssistantTodo, assertion, speaker);
    } else if (HasCue(assertion, Cue::kDecision)) {
      Add(storage::NOTE_KIND_DECISION, from_user_ ? worth::kUserDecision : worth::kAssistantDecision, assertion,
          speaker);
    } else if (from_user_ && HasCue(sentence, Cue::kRequest)) {
      Add(storage::NOTE_KIND_GOAL, worth::kGoal, sentence);
    } else if (HasCue(sentence, Cue::kPleasantry) || absl::EndsWith(sentence, ":")) {
      return;
    } else if (HasCue(assertion, Cue::kConclusion)) {
      Add(storage::NOTE_KIND_CONCLUSION, worth::kConclusion, assertion);
    } else if (assertion.size() >= kShortestRemark) {
      // A figure means little without its sentence, and what the user said is harder to find again.
      const bool figure = std::ranges::any_of(assertion, absl::ascii_isdigit);
      Add(storage::NOTE_KIND_CONCLUSION, worth::kRemark + (figure ? 8 : 0) + (from_user_ ? 10 : 0), assertion,
          from_user_ ? "user" : "");
    } else if (from_user_ && assertion.empty()) {
      Add(storage::NOTE_KIND_GOAL, worth::kRemark, sentence);
    }
  }

 private:
  static int RuleWorth(absl::string_view assertion) {
    if (HasCue(assertion, Cue::kNotARule)) return 0;
    if (HasCue(assertion, Cue::kFirmRule)) return worth::kFirmRule;
    return HasCue(assertion, Cue::kSoftRule) ? worth::kSoftRule : 0;
  }

  void Add(storage::NoteKind kind, int worth, absl::string_view text, absl::string_view speaker = {}) {
    const absl::string_view kept = Prefix(text, kLongestNote);
    notes_.Add(kind, worth, absl::StrCat(absl::StripAsciiWhitespace(kept), kept.size() < text.size() ? "…" : ""),
               speaker);
  }

  bool from_user_;
  Notes& notes_;
};

}  // namespace

void Notes::Add(storage::NoteKind kind, int worth, absl::string_view text, absl::string_view key) {
  storage::Note& note = notes.emplace_back();
  note.set_kind(kind);
  note.set_worth(worth);
  note.set_text(std::string(text));
  note.set_key(std::string(key));
  note.set_sequence(sequence);
  note.set_do_not_remember(do_not_remember);
}

Notes TakeNotes(const storage::LogEntry& entry) {
  const v1::Message& message = entry.message();
  Notes notes{.sequence = message.sequence(), .do_not_remember = entry.do_not_remember()};
  if (message.redacted()) return notes;
  const std::string whole = TextOf(message);
  const absl::string_view text = Prefix(whole, kBytesRead);
  if (message.role() == v1::ROLE_TOOL) {
    NoteFields(text, notes);
  } else if (message.role() == v1::ROLE_SYSTEM) {
    for (const absl::string_view rule : Statements(text))
      notes.Add(storage::NOTE_KIND_CONSTRAINT, worth::kFirmRule, rule);
  } else {
    Reader reader(message.role() == v1::ROLE_USER, notes);
    for (const absl::string_view sentence : Statements(text)) reader.Read(sentence);
  }
  const size_t said = notes.notes.size();
  for (const v1::ToolCall& call : message.tool_calls()) NoteFields(Prefix(call.arguments_json(), kBytesRead), notes);
  for (storage::Note& argument : absl::MakeSpan(notes.notes).subspan(said)) {
    argument.set_worth(worth::kArgument);
  }
  return notes;
}

}  // namespace contextd
