#include "retrieval/index/text_index.h"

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

void TextIndex::AddVectors(size_t first, absl::Span<const Vector> vectors) {
  const absl::MutexLock lock(&mutex_);
  for (; embedded_ < first + vectors.size(); ++embedded_)
    index_.vectors.Add(static_cast<int64_t>(embedded_), vectors[embedded_ - first]);
}

std::vector<Hit> TextIndex::Rank(const Query& query, Eligible eligible) const {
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
