#include "retrieval/index/fusion.h"

#include <algorithm>

namespace contextd {
namespace {

// A similarity counts from that of the item ranked here, and never from below the least.
constexpr size_t kBackgroundRank = 150;
// The best similarity gets full marks only if it stands this far out.
constexpr float kLeastRange = 0.15F;

}  // namespace

void Fuse(absl::Span<Hit> hits, const FusionOptions& options) {
  float best_keywords = 0;
  std::vector<float> similarities = {options.least_similarity};
  for (const Hit& hit : hits) {
    best_keywords = std::max(best_keywords, hit.score);
    if (hit.similarity > options.least_similarity) similarities.push_back(hit.similarity.value_or(0));
  }
  std::ranges::sort(similarities, std::greater());
  const float background = similarities[std::min(kBackgroundRank, similarities.size() - 1)];
  const float range = std::max(similarities.front() - background, kLeastRange);
  for (Hit& hit : hits) {
    if (best_keywords > 0) hit.score /= best_keywords;
    // An item with no vector stands on its keywords.
    if (hit.similarity)
      hit.score += options.vector_weight * (std::max((*hit.similarity - background) / range, 0.0F) - hit.score);
  }
}

std::vector<int64_t> HybridIndex::Candidates(const Query& query, size_t count, Eligible eligible) const {
  std::vector<Scored> found = keywords.Best(query.terms, count, eligible);
  std::ranges::copy(vectors.Search(query.vector, count, eligible), std::back_inserter(found));
  std::vector<int64_t> ids(found.size());
  std::ranges::transform(found, ids.begin(), &Scored::id);
  return ids;
}

std::vector<Hit> HybridIndex::Measure(const Query& query, absl::Span<const int64_t> ids,
                                      absl::Span<const KeywordIndex::Match> parts) const {
  const std::vector<std::optional<float>> cosines = vectors.Similarities(query.vector, ids);
  std::vector<Hit> hits(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) {
    hits[i].id = ids[i];
    for (const KeywordIndex::Match& part : parts.subspan(i * query.terms.size(), query.terms.size())) {
      hits[i].score += part.score;
      hits[i].coverage += part.coverage;
    }
    if (const std::optional<float> cosine = cosines[i]) hits[i].similarity = Above(query.unrelated, *cosine);
  }
  return hits;
}

}  // namespace contextd
