#include "retrieval/index/text_index.h"

namespace contextd {
namespace {

constexpr size_t kCandidates = 50;
// Users seldom use a description's words, so meaning counts for more than it does in memory.
constexpr float kVectorWeight = 0.7F;

}  // namespace

TextIndex::TextIndex(std::vector<Item> items) {
  constexpr size_t kSampled = 16;
  for (Item& item : items) {
    if (meanings_.size() % ((items.size() / kSampled) + 1) == 0) sample_ += item.meaning;
    terms_.push_back(Terms(item.keywords));
    meanings_.push_back(std::move(item.meaning));
  }
  const absl::MutexLock lock(&mutex_);
  SpaceOf("");
}

TextIndex::Space& TextIndex::SpaceOf(const std::string& model) {
  const auto [space, is_new] = spaces_.try_emplace(model);
  for (int64_t id = 0; is_new && id < std::ssize(terms_); ++id) space->second.index.keywords.Add(id, terms_[id]);
  return space->second;
}

int64_t TextIndex::unembedded(const std::string& model) const {
  const absl::ReaderMutexLock lock(&mutex_);
  const auto space = spaces_.find(model);
  return static_cast<int64_t>(meanings_.size() - (space == spaces_.end() ? 0 : space->second.embedded));
}

void TextIndex::AddVectors(const std::string& model, size_t first, absl::Span<const Vector> vectors) {
  const absl::MutexLock lock(&mutex_);
  Space& space = SpaceOf(model);
  for (; space.embedded < first + vectors.size(); ++space.embedded)
    space.index.vectors.Add(static_cast<int64_t>(space.embedded), vectors[space.embedded - first]);
}

std::vector<WeightedTerm> TextIndex::Unmatched(std::vector<WeightedTerm> terms, absl::Span<const Hit> hits) const {
  for (const Hit& hit : hits)
    std::erase_if(terms, [&](const WeightedTerm& each) { return std::ranges::count(terms_[hit.id], each.term) > 0; });
  return terms;
}

std::vector<Hit> TextIndex::RankLike(const std::string& model, int64_t id, Eligible eligible) const {
  Query query;
  for (const Term term : Distinct(terms_[id])) query.terms.push_back({term});
  {
    const absl::ReaderMutexLock lock(&mutex_);
    query.vector = spaces_.at(model).index.vectors.Find(id);
  }
  return Rank(model, query, [&](int64_t other) { return other != id && eligible(other); });
}

std::vector<Hit> TextIndex::Rank(const std::string& model, const Query& query, Eligible eligible) const {
  const absl::ReaderMutexLock lock(&mutex_);
  const HybridIndex& index = spaces_.at(model).index;
  std::vector<int64_t> ids = index.Candidates(query, kCandidates, eligible);
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
  std::vector<Hit> hits = index.Measure(query, ids, index.keywords.Explain(query.terms, ids));
  Fuse(absl::MakeSpan(hits), {.vector_weight = kVectorWeight, .least_similarity = -0.1F});
  KeepBest(hits, hits.size());
  return hits;
}

}  // namespace contextd
