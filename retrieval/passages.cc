#include "retrieval/passages.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "re2/re2.h"
#include "retrieval/index/hit.h"
#include "retrieval/index/keywords.h"
#include "retrieval/text/cues.h"
#include "retrieval/text/outline.h"
#include "retrieval/text/sentences.h"

namespace contextd {
namespace {

constexpr size_t kShortlist = 10;
// In sentences. A longer procedure would not fit a passage.
constexpr size_t kMostSteps = 60;
constexpr double kDuplicateOverlap = 0.9;
// Beside a document's keywords: the weights of its source's own score, of the reranker's and of a sentence's match.
constexpr float kPriorWeight = 0.5F;
constexpr float kRerankerWeight = 3;
constexpr float kSentenceWeight = 0.5F;
constexpr float kChunksSentenceWeight = 0.05F;
// A sentence that matches nothing inherits this share of its neighbour's match.
constexpr float kNeighbourShare = 0.6F;
// Every sentence gains this share of the match of its headings, or of its table's header.
constexpr float kHeadingShare = 0.5F;
// A document this many logits below the reranker's favourite gets nothing from it.
constexpr float kLogitRange = 10;
// The reranker reads a longer document from just before its best sentence.
constexpr size_t kRerankedBytes = 1200;
// Of each document, around its best.
constexpr size_t kSentencesOffered = 16;

struct Candidate {
  int64_t id = 0;  // Minus its position, so that ties keep the caller's order.
  float score = 0;
  const v1::Document* document = nullptr;
  bool is_chunk = false;
  std::vector<OutlinePiece> sentences;
  std::vector<std::vector<Term>> sentence_terms;
  std::vector<float> sentence_scores;
  std::vector<Term> terms;
  std::set<size_t> kept;
  int tokens = 0;
};

// Each item's keyword score as a share of the best.
std::vector<float> RelativeScores(const KeywordIndex& index, size_t items, const std::vector<WeightedTerm>& query) {
  std::vector<float> scores(items);
  float best = 0;
  for (const auto& [id, score] : index.Search(query)) best = std::max(best, scores[id] = score);
  for (float& score : scores) score = best > 0 ? score / best : 0;
  return scores;
}

std::vector<Candidate> Shortlist(const std::vector<WeightedTerm>& query, absl::Span<const Source> sources,
                                 int sentence_tokens, size_t most, const TokenCounter& counter) {
  std::vector<Candidate> candidates;
  KeywordIndex index;
  for (const auto& [document, prior, is_chunk] : sources) {
    Candidate candidate{.id = -std::ssize(candidates),
                        .score = (is_chunk ? 1 + kPriorWeight : kPriorWeight) * prior,
                        .document = document,
                        .is_chunk = is_chunk,
                        .terms = Terms(document->title(), Grain::kCharacters)};
    candidate.sentences = Outline(document->text(), sentence_tokens, counter);
    for (const OutlinePiece& piece : candidate.sentences) {
      const std::vector<Term>& terms = candidate.sentence_terms.emplace_back(Terms(piece.text, Grain::kCharacters));
      candidate.terms.insert(candidate.terms.end(), terms.begin(), terms.end());
    }
    index.Add(std::ssize(candidates), candidate.terms);
    candidates.push_back(std::move(candidate));
  }
  const std::vector<float> scores = RelativeScores(index, candidates.size(), query);
  for (Candidate& candidate : candidates) candidate.score += candidate.is_chunk ? 0 : scores[-candidate.id];
  KeepBest(candidates, std::max(kShortlist, most));
  return candidates;
}

// Its figures and its negations, in order. Texts that differ in one say different things, however alike they are.
std::vector<absl::string_view> Particulars(absl::string_view text) {
  static const LazyRE2 kFigure = {
      R"((\d+|[零一二两三四五六七八九十百千万]+|(?i:\b(?:one|two|three|four|five|six|seven|eight|nine|ten|twelve|\w+teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty|hundred|thousand|million)\b)))"};
  std::vector<absl::string_view> found;
  re2::StringPiece rest(text.data(), text.size());
  for (re2::StringPiece figure; RE2::FindAndConsume(&rest, *kFigure, &figure);)
    found.emplace_back(figure.data(), figure.size());
  for (absl::string_view word = FindCue(text, Cue::kNegation); !word.empty();
       word = FindCue(text, Cue::kNegation, word.data() + word.size() - text.data())) {
    found.push_back(word);
  }
  return found;
}

void DropDuplicates(std::vector<Candidate>& candidates, std::vector<const v1::Document*>& duplicates) {
  std::vector<Candidate> distinct;
  for (Candidate& candidate : candidates) {
    candidate.terms = Distinct(std::move(candidate.terms));
    const bool repeats = std::ranges::any_of(distinct, [&](const Candidate& better) {
      const double shared = Shared(candidate.terms, better.terms);
      return shared > 0 &&
             shared >=
                 kDuplicateOverlap * (static_cast<double>(candidate.terms.size() + better.terms.size()) - shared) &&
             Particulars(candidate.document->text()) == Particulars(better.document->text());
    });
    if (repeats) {
      duplicates.push_back(candidate.document);
    } else {
      distinct.push_back(std::move(candidate));
    }
  }
  candidates = std::move(distinct);
}

void ScoreSentences(const std::vector<WeightedTerm>& query, std::vector<Candidate>& candidates) {
  KeywordIndex index;
  int64_t count = 0;
  for (Candidate& candidate : candidates) {
    for (std::vector<Term>& terms : candidate.sentence_terms) index.Add(count++, std::move(terms));
  }
  const std::vector<float> scores = RelativeScores(index, count, query);
  const float* next = scores.data();
  for (Candidate& candidate : candidates) {
    candidate.sentence_scores.assign(next, next + candidate.sentences.size());
    next += candidate.sentences.size();
  }
}

void Rerank(const PassageOptions& options, std::vector<Candidate>& candidates) {
  std::vector<absl::string_view> texts;
  for (const Candidate& candidate : candidates) {
    absl::string_view text = candidate.document->text();
    if (text.size() > kRerankedBytes && !candidate.sentences.empty()) {
      const auto best = std::ranges::max_element(candidate.sentence_scores) - candidate.sentence_scores.begin();
      text = Spanning(candidate.sentences[best > 0 ? best - 1 : 0].text, candidate.sentences.back().text);
    }
    texts.push_back(text);
  }
  const std::vector<float> logits = options.rerank(texts);
  if (logits.empty()) return;
  const float best = std::ranges::max(logits);
  for (size_t i = 0; i < candidates.size(); ++i) {
    candidates[i].score += kRerankerWeight * std::max(1 - ((best - logits[i]) / kLogitRange), 0.0F);
  }
}

struct RankedSentence {
  int64_t id = 0;
  float score = 0;
  Candidate* candidate = nullptr;
  size_t position = 0;
};

// The sentences worth sending, best first. A document in which none matches offers them from its start.
std::vector<RankedSentence> RankSentences(std::vector<Candidate>& candidates) {
  std::vector<RankedSentence> ranked;
  size_t offset = 0;
  for (Candidate& candidate : candidates) {
    const std::vector<float>& scores = candidate.sentence_scores;
    const bool any = std::ranges::any_of(scores, [](float score) { return score > 0; });
    for (size_t i = 0; i < scores.size(); ++i) {
      const float beside = std::max(i > 0 ? scores[i - 1] : 0, i + 1 < scores.size() ? scores[i + 1] : 0);
      float above = 0;
      for (const size_t place : candidate.sentences[i].context) above = std::max(above, scores[place]);
      const float match = std::max(scores[i], kNeighbourShare * beside) + (kHeadingShare * above);
      // A heading is sent only with something that lies under it.
      if (candidate.sentences[i].heading && scores.size() > 1) continue;
      if (match > 0 || !any || candidate.is_chunk) {
        ranked.push_back({-static_cast<int64_t>(offset + i),
                          candidate.score + ((candidate.is_chunk ? kChunksSentenceWeight : kSentenceWeight) * match),
                          &candidate, i});
      }
    }
    offset += scores.size();
  }
  KeepBest(ranked, ranked.size());
  return ranked;
}

// The model's choice among the sentences of the best documents, by number, so that it can add no word of its own.
std::vector<RankedSentence> AskForSentences(const PassageOptions& options, std::vector<Candidate>& candidates) {
  KeepBest(candidates, candidates.size());
  std::vector<RankedSentence> offered;
  std::vector<std::string> sentences;
  for (Candidate& candidate : candidates) {
    const size_t best = std::ranges::max_element(candidate.sentence_scores) - candidate.sentence_scores.begin();
    const size_t first = best - std::min(best, kSentencesOffered / 2);
    for (size_t i = first; i < std::min(first + kSentencesOffered, candidate.sentences.size()); ++i) {
      offered.push_back({.candidate = &candidate, .position = i});
      sentences.emplace_back(candidate.sentences[i].text);
    }
  }
  std::vector<RankedSentence> picked;
  for (const size_t at : options.pick_sentences(sentences)) picked.push_back(offered[at]);
  return picked;
}

std::string HeadingOf(const Candidate& candidate) {
  const size_t best = std::ranges::max(candidate.kept, {}, [&](size_t at) {
    return std::pair(!candidate.sentences[at].heading, candidate.sentence_scores[at]);
  });
  absl::string_view heading;
  for (const size_t above : candidate.sentences[best].context) {
    if (candidate.sentences[above].heading) heading = candidate.sentences[above].text;
  }
  return std::string(
      absl::StripAsciiWhitespace(heading.substr(std::min(heading.find_first_not_of('#'), heading.size()))));
}

Passage Excerpt(const Candidate& candidate) {
  Passage passage{.document = candidate.document,
                  .whole = candidate.kept.size() == candidate.sentences.size(),
                  .heading = HeadingOf(candidate)};
  size_t next = 0;
  const std::vector<OutlinePiece>& pieces = candidate.sentences;
  const auto gap = [](bool own_line) { return own_line ? "\n" : " "; };
  for (const size_t position : candidate.kept) {
    const absl::string_view sentence = pieces[position].text;
    if (position > next) {
      const bool own_line = pieces[position].laid_out || (next > 0 && pieces[next - 1].laid_out);
      absl::StrAppend(&passage.text, next > 0 ? gap(own_line) : "", "…", gap(own_line));
    }
    // Neighbours keep the spacing between them.
    const absl::string_view before = position == next && next > 0 ? pieces[next - 1].text : sentence.substr(0, 0);
    absl::StrAppend(&passage.text, Spanning(before, sentence).substr(before.size()));
    next = position + 1;
  }
  if (next < pieces.size()) absl::StrAppend(&passage.text, gap(pieces[next - 1].laid_out), "…");
  return passage;
}

// The pieces from `first` to `last` with all that they lie under, less what is kept already.
std::set<size_t> WithContext(const Candidate& candidate, size_t first, size_t last) {
  std::set<size_t> wanted;
  for (size_t at = first; at <= last; ++at) {
    wanted.insert(at);
    wanted.insert(candidate.sentences[at].context.begin(), candidate.sentences[at].context.end());
  }
  std::erase_if(wanted, [&](size_t at) { return candidate.kept.contains(at); });
  return wanted;
}

std::vector<Passage> Fill(const std::vector<RankedSentence>& ranked, int room, const PassageOptions& options,
                          const TokenCounter& counter, absl::FunctionRef<int(const v1::Document&)> label_tokens) {
  std::vector<Candidate*> chosen;
  for (const RankedSentence& next : ranked) {
    Candidate& candidate = *next.candidate;
    const bool opens = candidate.kept.empty();
    if (opens && std::ssize(chosen) >= options.max_passages) continue;
    const int label = opens ? label_tokens(*candidate.document) + 1 : 0;
    const auto take = [&](std::set<size_t> wanted) {
      int tokens = 0;
      for (const size_t at : wanted)
        tokens += counter.Count(candidate.sentences[at].text) + 1;  // Each may bring a "…".
      if (label + tokens > room ||
          candidate.tokens + tokens > (candidate.is_chunk ? options.chunk_tokens : options.passage_tokens))
        return false;
      if (opens) chosen.push_back(&candidate);
      candidate.kept.merge(wanted);
      candidate.tokens += tokens;
      room -= label + tokens;
      return true;
    };
    const OutlinePiece& piece = candidate.sentences[next.position];
    const bool short_procedure = piece.last > piece.first && piece.last - piece.first < kMostSteps;
    if (!short_procedure || !take(WithContext(candidate, piece.first, piece.last)))
      take(WithContext(candidate, next.position, next.position));
  }
  std::vector<Passage> passages;
  for (Candidate* candidate : chosen) {
    passages.push_back(Excerpt(*candidate));
    candidate->kept.clear();
    candidate->tokens = 0;
  }
  return passages;
}

}  // namespace

Passages SelectPassages(const Question& question, absl::Span<const Source> sources, const PassageOptions& options,
                        const TokenCounter& counter, absl::FunctionRef<int(const v1::Document&)> label_tokens,
                        absl::FunctionRef<bool(const std::vector<Passage>&)> fits) {
  Passages passages;
  const int longest_sentence = std::min(options.passage_tokens, options.budget) * 2 / 3;
  if (longest_sentence <= 0) return passages;

  const std::vector<WeightedTerm> terms = question.Terms(Grain::kCharacters);
  std::vector<Candidate> candidates = Shortlist(terms, sources, longest_sentence, options.max_passages, counter);
  DropDuplicates(candidates, passages.duplicates);
  ScoreSentences(terms, candidates);
  if (options.rerank && candidates.size() > 1) Rerank(options, candidates);
  std::vector<RankedSentence> ranked;
  if (options.pick_sentences) ranked = AskForSentences(options, candidates);
  if (ranked.empty()) ranked = RankSentences(candidates);
  for (int room = options.budget;; room -= std::max(4, room / 20)) {
    passages.chosen = Fill(ranked, room, options, counter, label_tokens);
    if (passages.chosen.empty() || fits(passages.chosen)) return passages;
  }
}

}  // namespace contextd
