#include "retrieval/index/text_index.h"

#include "base/status.h"

namespace contextd {
namespace {

constexpr size_t kCandidates = 50;
// Users seldom use a description's words, so meaning counts for more than it does in memory.
constexpr float kVectorWeight = 0.7F;

}  // namespace

TextIndex::TextIndex(std::vector<Item> items) {
  for (Item& item : items) {
    index_.keywords.Add(std::ssize(meanings_), Terms(item.keywords));
    meanings_.push_back(std::move(item.meaning));
  }
}

int64_t TextIndex::unembedded() const {
  const absl::ReaderMutexLock lock(&mutex_);
  return static_cast<int64_t>(meanings_.size() - embedded_);
}

absl::Status TextIndex::Embed(const Embedder& embedder, size_t most) {
  const size_t first = meanings_.size() - unembedded();
  if (first == meanings_.size()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<Vector> vectors,
                   embedder.EmbedAll(absl::MakeSpan(meanings_).subspan(first, most)));
  const absl::MutexLock lock(&mutex_);
  for (; embedded_ < first + vectors.size(); ++embedded_)
    index_.vectors.Add(static_cast<int64_t>(embedded_), vectors[embedded_ - first]);
  return absl::OkStatus();
}

std::vector<Hit> TextIndex::Rank(const Question& question, const Embedder* embedder, Eligible eligible) {
  Query query{question.Terms()};
  if (embedder != nullptr && meanings_.size() <= kEmbeddedOnTheSpot) Embed(*embedder, meanings_.size()).IgnoreError();
  if (embedder != nullptr && unembedded() == 0) {
    query.vector = embedder->Embed(question.Joined());
    query.unrelated = embedder->Unrelated(question.text);
  }
  const absl::ReaderMutexLock lock(&mutex_);
  std::vector<int64_t> ids = index_.Candidates(query, kCandidates, eligible);
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
  std::vector<Hit> hits = index_.Measure(query, ids, index_.keywords.Explain(query.terms, ids));
  Fuse(absl::MakeSpan(hits), {.vector_weight = kVectorWeight, .least_similarity = -0.1F});
  KeepBest(hits, hits.size());
  return hits;
}

}  // namespace contextd
