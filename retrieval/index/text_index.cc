#include "retrieval/index/text_index.h"

#include "retrieval/base/status.h"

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
  const absl::MutexLock one_at_a_time(&embedding_);
  for (int64_t left = unembedded(); most > 0 && left > 0; --most, --left) {
    const int64_t id = std::ssize(meanings_) - left;
    ASSIGN_OR_RETURN(const Vector vector, embedder.Embed(meanings_[id]));
    const absl::MutexLock lock(&mutex_);
    index_.vectors.Add(id, vector);
    ++embedded_;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Hit>> TextIndex::Rank(const Question& question, const Embedder* embedder,
                                                 Eligible eligible) {
  Query query{question.Terms()};
  if (embedder != nullptr && meanings_.size() <= kEmbeddedOnTheSpot)
    RETURN_IF_ERROR(Embed(*embedder, meanings_.size()));
  if (embedder != nullptr && unembedded() == 0) {
    ASSIGN_OR_RETURN(query.vector, embedder->Embed(question.Joined()));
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
