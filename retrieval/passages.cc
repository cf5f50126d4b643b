#include "retrieval/passages.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "retrieval/index/hit.h"
#include "retrieval/index/keywords.h"
#include "retrieval/text/sentences.h"

namespace contextd {
namespace {

constexpr size_t kShortlist = 10;
constexpr double kDuplicateOverlap = 0.9;
// The weight of the caller's score, and of a sentence's own match, beside a document's keywords.
constexpr float kCallerWeight = 0.5F;
constexpr float kSentenceWeight = 0.7F;
// A sentence that matches nothing inherits this share of its neighbour's match.
constexpr float kNeighbourShare = 0.6F;

struct Candidate {
  int64_t id = 0;  // Minus its position, so that ties keep the caller's order.
  float score = 0;
  const v1::Document* document = nullptr;
  std::vector<absl::string_view> sentences;
  std::vector<std::vector<Term>> sentence_terms;
  std::vector<Term> terms;
  std::map<size_t, absl::string_view> kept;  // By sentence.
  int tokens = 0;
};

// Each item's keyword score as a share of the best.
std::vector<float> RelativeScores(const KeywordIndex& index, size_t items, const std::vector<Term>& query) {
  std::vector<float> scores(items);
  float best = 0;
  for (const auto& [id, match] : index.Search(query)) best = std::max(best, scores[id] = match.score);
  for (float& score : scores) score = best > 0 ? score / best : 0;
  return scores;
}

std::vector<Candidate> Shortlist(const std::vector<Term>& query, absl::Span<const v1::Document* const> documents,
                                 int sentence_tokens, const TokenCounter& counter) {
  std::vector<Candidate> candidates;
  std::vector<double> given;
  KeywordIndex index;
  for (const v1::Document* document : documents) {
    Candidate candidate{.id = -std::ssize(candidates), .document = document, .terms = Terms(document->title())};
    for (const absl::string_view sentence : Sentences(document->text())) {
      for (const absl::string_view piece : counter.Fits(sentence, sentence_tokens)
                                               ? std::vector{sentence}
                                               : Chunks(sentence, sentence_tokens, counter)) {
        candidate.sentences.push_back(piece);
        const std::vector<Term>& terms = candidate.sentence_terms.emplace_back(Terms(piece));
        candidate.terms.insert(candidate.terms.end(), terms.begin(), terms.end());
      }
    }
    index.Add(std::ssize(candidates), candidate.terms);
    candidates.push_back(std::move(candidate));
    if (document->has_score()) given.push_back(document->score());
  }
  const std::vector<float> scores = RelativeScores(index, candidates.size(), query);
  const auto [lowest, highest] = std::ranges::minmax_element(given);
  for (Candidate& candidate : candidates) {
    candidate.score = scores[-candidate.id];
    if (candidate.document->has_score() && *highest > *lowest) {
      candidate.score +=
          kCallerWeight * static_cast<float>((candidate.document->score() - *lowest) / (*highest - *lowest));
    }
  }
  KeepBest(candidates, kShortlist);
  return candidates;
}

void DropDuplicates(std::vector<Candidate>& candidates, std::vector<const v1::Document*>& duplicates) {
  std::vector<Candidate> distinct;
  for (Candidate& candidate : candidates) {
    candidate.terms = Distinct(std::move(candidate.terms));
    const bool repeats = std::ranges::any_of(distinct, [&](const Candidate& better) {
      const double shared = Shared(candidate.terms, better.terms);
      return shared > 0 &&
             shared >= kDuplicateOverlap * (static_cast<double>(candidate.terms.size() + better.terms.size()) - shared);
    });
    if (repeats) {
      duplicates.push_back(candidate.document);
    } else {
      distinct.push_back(std::move(candidate));
    }
  }
  candidates = std::move(distinct);
}

struct RankedSentence {
  int64_t id = 0;
  float score = 0;
  Candidate* candidate = nullptr;
  size_t position = 0;
};

// The sentences worth sending, best first. A document in which none matches offers them from its start.
std::vector<RankedSentence> RankSentences(const std::vector<Term>& query, std::vector<Candidate>& candidates) {
  KeywordIndex index;
  int64_t count = 0;
  for (Candidate& candidate : candidates) {
    for (std::vector<Term>& terms : candidate.sentence_terms) index.Add(count++, std::move(terms));
  }
  const std::vector<float> all_scores = RelativeScores(index, count, query);
  std::vector<RankedSentence> ranked;
  size_t offset = 0;
  for (Candidate& candidate : candidates) {
    const auto scores = absl::MakeConstSpan(all_scores).subspan(offset, candidate.sentences.size());
    const bool any = std::ranges::any_of(scores, [](float score) { return score > 0; });
    for (size_t i = 0; i < scores.size(); ++i) {
      const float beside = std::max(i > 0 ? scores[i - 1] : 0, i + 1 < scores.size() ? scores[i + 1] : 0);
      const float match = std::max(scores[i], kNeighbourShare * beside);
      if (match > 0 || !any) {
        ranked.push_back(
            {-static_cast<int64_t>(offset + i), candidate.score + (kSentenceWeight * match), &candidate, i});
      }
    }
    offset += scores.size();
  }
  KeepBest(ranked, ranked.size());
  return ranked;
}

Passage Excerpt(const Candidate& candidate) {
  Passage passage{.document = candidate.document, .whole = candidate.kept.size() == candidate.sentences.size()};
  size_t next = 0;
  for (const auto& [position, sentence] : candidate.kept) {
    if (position > next) passage.text += passage.text.empty() ? "… " : " … ";
    // Neighbours keep the spacing between them.
    const absl::string_view before =
        position == next && next > 0 ? candidate.sentences[next - 1] : sentence.substr(0, 0);
    absl::StrAppend(&passage.text, Spanning(before, sentence).substr(before.size()));
    next = position + 1;
  }
  if (next < candidate.sentences.size()) passage.text += " …";
  return passage;
}

}  // namespace

Passages SelectPassages(absl::string_view query, absl::Span<const v1::Document* const> documents,
                        const PassageOptions& options, const TokenCounter& counter,
                        absl::FunctionRef<int(const v1::Document&)> label_tokens) {
  Passages passages;
  const int longest_sentence = std::min(options.passage_tokens, options.budget) * 2 / 3;
  if (longest_sentence <= 0) return passages;
  const std::vector<Term> terms = Terms(query);
  std::vector<Candidate> candidates = Shortlist(terms, documents, longest_sentence, counter);
  DropDuplicates(candidates, passages.duplicates);

  std::vector<const Candidate*> chosen;
  int room = options.budget;
  for (const RankedSentence& next : RankSentences(terms, candidates)) {
    Candidate& candidate = *next.candidate;
    const bool opens = candidate.kept.empty();
    if (opens && std::ssize(chosen) >= options.max_passages) continue;
    const absl::string_view sentence = candidate.sentences[next.position];
    const int tokens = counter.Count(sentence) + 1;  // It may bring a "…".
    const int cost = tokens + (opens ? label_tokens(*candidate.document) + 1 : 0);
    if (cost > room || candidate.tokens + tokens > options.passage_tokens) continue;
    if (opens) chosen.push_back(&candidate);
    candidate.kept[next.position] = sentence;
    candidate.tokens += tokens;
    room -= cost;
  }
  for (const Candidate* candidate : chosen) passages.chosen.push_back(Excerpt(*candidate));
  return passages;
}

}  // namespace contextd
