#include "retrieval/index/keywords.h"

#include <algorithm>
#include <cmath>

namespace contextd {
namespace {

// Short texts rarely repeat a word, and a longer turn is not a less relevant one, so both are below BM25's usual
// values.
constexpr float kSaturation = 0.9F;
constexpr float kLengthPenalty = 0.4F;
constexpr float kContextWeight = 0.5F;
constexpr float kBackgroundWeight = 0.35F;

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
    list.erase(std::ranges::lower_bound(list, id, {}, &Posting::id));
    if (list.empty()) postings_.erase(term);
  }
}

template <typename Each>
void KeywordIndex::ForEachTerm(absl::Span<const WeightedTerm> query, Each each) const {
  const auto items = static_cast<float>(items_);
  const float mean_length = static_cast<float>(total_length_) / std::max(items, 1.0F);
  std::vector<absl::Span<const Posting>> lists(query.size());
  std::vector<float> rarities(query.size());
  float query_rarity = 0;
  for (size_t i = 0; i < query.size(); ++i) {
    if (const auto found = postings_.find(query[i].term); found != postings_.end()) lists[i] = found->second;
    // A term that nothing holds counts as one that a single item does, or it would swamp coverage in a small index.
    const float holders = std::max(static_cast<float>(lists[i].size()), 1.0F);
    rarities[i] = query[i].weight * std::log((items + static_cast<float>(unseen_items_) + 1) / (holders + 0.5F));
    query_rarity += query[i].weight >= kContextWeight ? rarities[i] : 0;
  }
  for (size_t i = 0; i < query.size(); ++i) {
    if (lists[i].empty()) continue;
    each(i, lists[i], [&](const Posting& posting) {
      const auto count = static_cast<float>(posting.count);
      const float length = 1 - kLengthPenalty + (kLengthPenalty * static_cast<float>(posting.length) / mean_length);
      return Match{rarities[i] * count * (kSaturation + 1) / (count + kSaturation * length),
                   query[i].weight >= kContextWeight ? rarities[i] / query_rarity : 0};
    });
  }
}

absl::flat_hash_map<int64_t, KeywordIndex::Match> KeywordIndex::Search(absl::Span<const WeightedTerm> query) const {
  absl::flat_hash_map<int64_t, Match> matches;
  ForEachTerm(query, [&](size_t, absl::Span<const Posting> postings, auto match_of) {
    matches.reserve(std::min<size_t>(items_, matches.size() + postings.size()));
    for (const Posting& posting : postings) {
      const Match added = match_of(posting);
      Match& match = matches[posting.id];
      match.score += added.score;
      match.coverage += added.coverage;
    }
  });
  return matches;
}

std::vector<KeywordIndex::Match> KeywordIndex::Explain(absl::Span<const WeightedTerm> query,
                                                       absl::Span<const int64_t> ids) const {
  std::vector<Match> parts(ids.size() * query.size());
  ForEachTerm(query, [&](size_t term, absl::Span<const Posting> postings, auto match_of) {
    for (size_t i = 0; i < ids.size(); ++i) {
      const auto* found = std::ranges::lower_bound(postings, ids[i], {}, &Posting::id);
      if (found != postings.end() && found->id == ids[i]) parts[(i * query.size()) + term] = match_of(*found);
    }
  });
  return parts;
}

std::vector<WeightedTerm> Question::Terms(Grain grain) const {
  const std::vector<Term> own = Distinct(contextd::Terms(text, grain));
  std::vector<WeightedTerm> terms;
  for (const Term term : context.empty() ? own : Distinct(contextd::Terms(Joined(), grain))) {
    terms.push_back({term, std::ranges::binary_search(own, term) ? 1 : kContextWeight});
  }
  if (background_weight <= 0) return terms;
  std::vector<Term> more = Distinct(contextd::Terms(background, grain));
  std::erase_if(more, [&](Term term) { return std::ranges::count(terms, term, &WeightedTerm::term) > 0; });
  // However long it is, it must not outweigh the request by much.
  const float share =
      std::min(kBackgroundWeight, 2 * static_cast<float>(own.size()) / static_cast<float>(more.size() + 1));
  for (const Term term : more) terms.push_back({term, background_weight * share});
  return terms;
}

}  // namespace contextd
