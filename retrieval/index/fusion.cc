#include "retrieval/index/fusion.h"

#include <algorithm>

#include "absl/container/btree_set.h"

namespace contextd {
namespace {

constexpr float kVectorWeight = 0.4F;
// Unrelated sentences score up to about this.
constexpr float kUnrelatedSimilarity = 0.15F;

}  // namespace

std::vector<Hit> HybridIndex::Search(const Query& query, size_t count, Eligible eligible) const {
  const absl::flat_hash_map<int64_t, KeywordIndex::Match> matches = keywords.Search(query.terms);
  std::vector<Scored> by_keyword;
  for (const auto& [id, match] : matches) {
    if (eligible(id)) by_keyword.push_back({id, match.score});
  }
  KeepBest(by_keyword, count);
  const std::vector<Scored> by_vector = vectors.Search(query.vector, count, eligible);

  absl::btree_set<int64_t> ids;
  for (const Scored& found : by_keyword) ids.insert(found.id);
  for (const Scored& found : by_vector) ids.insert(found.id);
  const float floor = by_vector.size() == count ? by_vector.back().score : kUnrelatedSimilarity;
  const float range = by_vector.empty() ? 1 : std::max(by_vector.front().score - floor, 0.05F);

  std::vector<Hit> hits;
  for (const int64_t id : ids) {
    Hit hit{.id = id};
    float keyword = 0;
    if (const auto match = matches.find(id); match != matches.end()) {
      keyword = match->second.score / by_keyword.front().score;
      hit.coverage = match->second.coverage;
    }
    hit.score = keyword;  // An item with no vector yet stands on its keywords.
    if (const std::optional<float> similarity = vectors.SimilarityTo(query.vector, id)) {
      hit.similarity = *similarity;
      hit.score += kVectorWeight * (std::clamp((*similarity - floor) / range, 0.0F, 1.0F) - keyword);
    }
    hits.push_back(hit);
  }
  KeepBest(hits, hits.size());
  return hits;
}

}  // namespace contextd
