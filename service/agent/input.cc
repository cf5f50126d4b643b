#include "service/agent/input.h"

#include <re2/re2.h>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/matches.h"
#include "memory/session/message.h"
#include "memory/session/typed.h"
#include "retrieval/meaning/reading.h"
#include "retrieval/meaning/requests.h"
#include "retrieval/passages.h"
#include "retrieval/text/blocks.h"
#include "retrieval/text/marker.h"
#include "retrieval/text/noise.h"
#include "retrieval/text/sentences.h"

namespace contextd {
namespace {

constexpr size_t kLongestFiltered = 64 << 10;
// Below this, a question, a passage and a marker save nothing.
constexpr int kLeastPaste = 200;
constexpr int kFramingTokens = 8;
// The question is looked for in this many sentences at either end.
constexpr size_t kEndSentences = 3;

bool IsList(absl::string_view text) {
  static const LazyRE2 kItem = {R"((?m)^\s*(?:\d+[.)、]|[-*•] )|[（(]1[）)]|①)"};
  return Matches(text, kItem);
}

struct Paste {
  absl::string_view before;
  absl::string_view document;
  absl::string_view after;
};

// Tells what the user wrote around a document from the document.
Paste FindDocument(absl::string_view text, int most, const TokenCounter& counter) {
  const std::vector<absl::string_view> sentences = Sentences(text);
  if (sentences.empty()) return {.document = text};
  const auto one_line = [&](absl::string_view run) {
    return counter.Fits(run, most) && !absl::StrContains(run, "\n\n");
  };
  size_t first = 0;
  for (size_t at = 0; at < kEndSentences && at + 1 < sentences.size(); ++at) {
    const bool introduces = absl::EndsWith(sentences[at], ":") || absl::EndsWith(sentences[at], "：");
    if ((introduces || Reading(sentences[at]).Asks()) && one_line(Spanning(sentences[0], sentences[at])))
      first = at + 1;
  }
  size_t end = sentences.size();
  for (size_t at = end - 1; at > first && at + kEndSentences >= sentences.size(); --at) {
    if (Reading(sentences[at]).Asks() && one_line(Spanning(sentences[at], sentences.back()))) end = at;
  }
  return {first > 0 ? Spanning(sentences[0], sentences[first - 1]) : "", Spanning(sentences[first], sentences[end - 1]),
          end < sentences.size() ? Spanning(sentences[end], sentences.back()) : ""};
}

// The passages that bear on the question, a marker, and the question last.
std::string Condense(const std::string& text, int64_t sequence, int budget, const TokenCounter& counter) {
  const Paste paste = FindDocument(text, budget / 4, counter);
  const Question question{std::string(absl::StripAsciiWhitespace(absl::StrCat(paste.before, "\n", paste.after)))};
  const std::string marker =
      Marker(absl::StrCat("the rest of a pasted document of ", counter.Count(paste.document), " tokens"), sequence);
  const auto write = [&](const std::vector<Passage>& passages) {
    return absl::StrCat(Block(Label::kDocuments, absl::StrCat(passages.empty() ? "" : passages[0].text + "\n", marker)),
                        question.text.empty() ? "" : "\n", question.text);
  };
  v1::Document document;
  document.set_text(std::string(paste.document));
  const int room = budget - counter.Count(write({}));
  return write(SelectPassages(
                   question, {{&document}}, {.max_passages = 1, .passage_tokens = room, .budget = room}, counter,
                   [](const v1::Document&) { return 0; },
                   [&](const std::vector<Passage>& chosen) { return counter.Fits(write(chosen), budget); })
                   .chosen);
}

}  // namespace

absl::StatusOr<InputShaper> InputShaper::Compile(const v1::InputOptions& options, int task_budget) {
  InputShaper shaper;
  shaper.options_ = options;
  shaper.task_budget_ = std::max(task_budget, kLeastPaste);
  ASSIGN_OR_RETURN(shaper.templates_, Templates::Compile(options));
  return shaper;
}

bool InputShaper::IsPaste(const storage::LogEntry& entry) const {
  return options_.index_documents() && IsFromPerson(entry.message()) && entry.tokens() > task_budget_;
}

std::vector<std::string> InputShaper::Requests(const std::string& text) const {
  if (!options_.split_requests()) return {text};
  const std::string plain = options_.filter_noise() ? FilterNoise(text) : text;
  const std::vector<absl::string_view> requests = SplitRequests(plain);
  return {requests.begin(), requests.end()};
}

InputShaper::Shaped InputShaper::Shape(const storage::LogEntry& request, int64_t original,
                                       const TokenCounter& counter) const {
  Shaped shaped{TextOf(request.message())};
  if (IsPaste(request)) {
    return {Condense(shaped.text, original, task_budget_ - kFramingTokens, counter),
            {v1::INPUT_CHANGE_DOCUMENT_INDEXED}};
  }
  const auto change = [&](const std::string& text, v1::InputChange kind) {
    if (text != std::exchange(shaped.text, text)) shaped.changes.push_back(kind);
  };
  if (options_.filter_noise() && shaped.text.size() <= kLongestFiltered)
    change(FilterNoise(shaped.text), v1::INPUT_CHANGE_NOISE_FILTERED);
  const std::vector<absl::string_view> requests =
      options_.split_requests() && !IsList(shaped.text) ? SplitRequests(shaped.text) : std::vector<absl::string_view>();
  if (requests.size() < 2) {
    change(templates_.Rewrite(shaped.text).value_or(shaped.text), v1::INPUT_CHANGE_REWRITTEN);
    return shaped;
  }
  std::vector<std::string> lines;
  bool rewritten = false;
  for (const absl::string_view each : requests) {
    const std::optional<std::string> rewrite = templates_.Rewrite(each);
    rewritten |= rewrite.has_value();
    lines.push_back(absl::StrCat(lines.size() + 1, ". ", rewrite.value_or(std::string(each))));
  }
  change(absl::StrJoin(lines, "\n"), v1::INPUT_CHANGE_SPLIT);
  if (rewritten) shaped.changes.push_back(v1::INPUT_CHANGE_REWRITTEN);
  return shaped;
}

}  // namespace contextd
