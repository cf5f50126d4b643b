#include "memory/summary/answers.h"

#include "absl/strings/match.h"
#include "base/matches.h"
#include "re2/re2.h"
#include "retrieval/meaning/reading.h"
#include "retrieval/text/cues.h"
#include "retrieval/text/terms.h"

namespace contextd {
namespace {

// In any language, a message this short with one word of substance takes its sense from the question before it.
constexpr int kBareAnswer = 6;
constexpr size_t kBareTerms = 3;
// A question that is further from the end of its reply is not what a short answer answers.
constexpr size_t kLastLines = 3;
// A question this short, such as "Shall I go ahead?", says too little without the sentence before it.
constexpr size_t kBareQuestionBytes = 28;

// The position that `said` picks in a list, from 1. It is 0 if it picks none.
size_t Pick(absl::string_view said, size_t options) {
  static const LazyRE2 kNumber = {
      R"((?i)(?:^|[.,，。] ?|option |number |#|选|方案)([1-9])(?:$|[.,!，。](?:\D|$)| (?:is|please|then)\b))"};
  static const auto* const kOrdinals = new std::array<RE2, 5>{
      {{R"((?i)\b(?:the|go with) (?:first|former)\b|\bfirst one\b|^first\W*$|第一[个种条项款]|前者)"},
       {R"((?i)\bsecond\b|第二[个种条项款])"},
       {R"((?i)\bthird\b|第三[个种条项款])"},
       {R"((?i)\bfourth\b|第四[个种条项款])"},
       {R"((?i)\b(?:latter|last one)\b|最后[一那]个|后者)"}}};
  size_t number = 0;
  if (RE2::PartialMatch({said.data(), said.size()}, *kNumber, &number)) return number <= options ? number : 0;
  for (size_t i = 0; i < kOrdinals->size(); ++i) {
    if (!Matches(said, (*kOrdinals)[i])) continue;
    return i + 1 == kOrdinals->size() ? options : (i < options ? i + 1 : 0);
  }
  return 0;
}

// Whether it makes no sense without its question, unlike "Sure, my id is 12".
bool IsBare(const Line& answer, const Reading& reading, int message_tokens) {
  const size_t terms = Terms(Said(answer)).size();
  const bool leans = terms <= kBareTerms || reading.Is(Sense::kLeans) || HasCue(Said(answer), Cue::kNegation);
  return (message_tokens <= kBareAnswer && terms <= 1) || (reading.Is(Sense::kAnswer) && leans);
}

void LinkPicks(absl::Span<Line> reply, absl::Span<Line> message) {
  std::vector<const Line*> options;
  for (const Line& line : reply) {
    if (line.item()) options.push_back(&line);
  }
  // Where some items are numbered, the others are their details.
  const auto is_bullet = [](const Line* line) { return !absl::ascii_isdigit(Said(*line).front()); };
  if (!std::ranges::all_of(options, is_bullet)) std::erase_if(options, is_bullet);
  for (Line& line : message.subspan(0, kLastLines)) {
    if (const size_t pick = Pick(Said(line), options.size()); pick > 0) {
      AddNeed(*options[pick - 1], line);
      line.set_answers(true);
    }
  }
}

}  // namespace

void LinkAnswer(int tokens, size_t start, size_t end, LineList& lines) {
  if (start == 0 || !IsAssistant(lines[start - 1]) || lines[start - 1].sequence() + 1 != lines[start].sequence())
    return;
  const size_t first = LowerBound(lines, lines[start - 1].sequence() * kPositions);
  const absl::Span<Line> reply = absl::MakeSpan(lines).subspan(first, start - first);
  const absl::Span<Line> message = absl::MakeSpan(lines).subspan(start, end - start);
  LinkPicks(reply, message);

  Line& answer = message.front();
  const absl::Span<Line> ending = reply.last(std::min(reply.size(), kLastLines));
  const auto question = std::find_if(ending.rbegin(), ending.rend(), [](const Line& line) {
    const Reading reading(Said(line));
    return reading.Is(Sense::kQuestion) && !reading.Is(Sense::kSmallTalk);
  });
  const Reading reading(Said(answer));
  const bool is_courtesy = reading.Is(Sense::kSmallTalk) && !reading.Is(Sense::kAnswer);
  if (answer.answers() || reading.Is(Sense::kQuestion) || is_courtesy) return;
  // A bare "ok" after a statement accepts nothing.
  const bool takes_a_side =
      reading.Is(Sense::kAnswer) && (!reading.Is(Sense::kSmallTalk) || HasCue(Said(answer), Cue::kNegation));
  if (question != ending.rend() && IsBare(answer, reading, tokens)) {
    AddNeed(*question, answer);
    if (Said(*question).size() <= kBareQuestionBytes && std::next(question) != ending.rend()) {
      if (const Line& before = *std::next(question); !before.item() && !IsSmallTalk(Said(before)))
        AddNeed(before, *question);
    }
    answer.set_answers(true);
  } else if (reply.back().last() && !IsSmallTalk(Said(reply.back())) && takes_a_side) {
    AddNeed(reply.back(), answer);
    answer.set_answers(true);
  }
}

void LinkBriefReplies(size_t first_new, LineList& lines) {
  const Line* question = nullptr;
  for (size_t i = std::max<size_t>(first_new, 1) - 1; i < lines.size(); ++i) {
    Line& line = lines[i];
    if (IsPerson(line) && Reading(Said(line)).Is(Sense::kQuestion)) question = &line;
    const bool replies = IsAssistant(line) && question != nullptr && question->sequence() + 1 == line.sequence();
    if (replies && line.form() == storage::FORM_BRIEF_ANSWER) AddNeed(*question, line);
  }
}

}  // namespace contextd
