#include "retrieval/index/keywords.h"

#include <algorithm>
#include <cmath>

namespace contextd {
namespace {

// Short texts rarely repeat a word, and a longer turn is not a less relevant one, so both are below BM25's usual
// values.
constexpr float kSaturation = 0.9F;
constexpr float kLengthPenalty = 0.4F;

}  // namespace

void KeywordIndex::Add(int64_t id, std::vector<Term> terms) {
  ++items_;
  total_length_ += terms.size();
  std::ranges::sort(terms);
  for (auto first = terms.begin(); first != terms.end();) {
    const auto last = std::upper_bound(first, terms.end(), *first);
    postings_[*first].push_back({id, static_cast<uint32_t>(last - first), static_cast<uint32_t>(terms.size())});
    first = last;
  }
}

void KeywordIndex::Remove(int64_t id, std::vector<Term> terms) {
  --items_;
  total_length_ -= terms.size();
  for (const Term term : Distinct(std::move(terms))) {
    std::vector<Posting>& list = postings_[term];
    std::erase_if(list, [&](const Posting& posting) { return posting.id == id; });
    if (list.empty()) postings_.erase(term);
  }
}

absl::flat_hash_map<int64_t, KeywordIndex::Match> KeywordIndex::Search(std::vector<Term> query) const {
  absl::flat_hash_map<int64_t, Match> matches;
  const auto items = static_cast<float>(items_);
  const float mean_length = static_cast<float>(total_length_) / std::max(items, 1.0F);
  float query_rarity = 0;
  for (const Term term : Distinct(std::move(query))) {
    const auto found = postings_.find(term);
    const float holders = found == postings_.end() ? 0 : static_cast<float>(found->second.size());
    // A term that nothing holds counts as one that a single item does, or it would swamp coverage in a small index.
    const float rarity = std::log((items + 1) / (std::max(holders, 1.0F) + 0.5F));
    query_rarity += rarity;
    if (found == postings_.end()) continue;
    for (const Posting& posting : found->second) {
      const auto count = static_cast<float>(posting.count);
      const float length = 1 - kLengthPenalty + (kLengthPenalty * static_cast<float>(posting.length) / mean_length);
      Match& match = matches[posting.id];
      match.score += rarity * count * (kSaturation + 1) / (count + kSaturation * length);
      match.coverage += rarity;
    }
  }
  for (auto& [id, match] : matches) match.coverage /= query_rarity;
  return matches;
}

}  // namespace contextd
