#include "retrieval/index/keywords.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace contextd {
namespace {

// Short texts rarely repeat a word, and a longer turn is not a less relevant one, so both are below BM25's usual
// values.
constexpr float kSaturation = 0.9F;
constexpr float kLengthPenalty = 0.4F;
constexpr float kContextWeight = 0.5F;
constexpr float kBackgroundWeight = 0.35F;

constexpr int kCountBits = 6;
constexpr uint32_t kMostCount = (1 << kCountBits) - 1;
// Up to this many items every search is exact, and removed items leave at once.
constexpr size_t kSmall = 20'000;
// Beyond that, a search starts from this many postings, and removed items wait until they are one part in so many.
constexpr size_t kMostSeeds = 16'000;
constexpr size_t kRemovedShare = 64;
// Each further term leaves one part in this many of the items, down to as many times the number that is wanted.
constexpr size_t kNarrowing = 4;
// Stepping over so many postings takes as long as one Seek.
constexpr size_t kPostingsPerLeap = 16;

// The first posting of `slot` or a later one. It is quick if that is near the start.
const uint32_t* Seek(const uint32_t* from, const uint32_t* end, size_t slot) {
  const auto least = static_cast<uint32_t>(slot << kCountBits);
  ptrdiff_t step = 1;
  for (; step < end - from && from[step] < least; step *= 2) from += step;
  return std::lower_bound(from, from + std::min(step, end - from), least);
}

}  // namespace

void KeywordIndex::Add(int64_t id, std::vector<Term> terms) {
  ++items_;
  total_length_ += terms.size();
  std::ranges::sort(terms);
  for (auto first = terms.begin(); first != terms.end(); ++posting_count_) {
    const auto last = std::upper_bound(first, terms.end(), *first);
    postings_[*first].push_back((slots_.size() << kCountBits) | std::min<uint32_t>(last - first, kMostCount));
    first = last;
  }
  slots_.push_back({id, static_cast<uint32_t>(terms.size())});
}

size_t KeywordIndex::SlotOf(int64_t id) const {
  const auto found = std::ranges::lower_bound(slots_, id, {}, &Item::id);
  return found != slots_.end() && found->id == id && !found->removed ? found - slots_.begin() : slots_.size();
}

void KeywordIndex::Remove(absl::Span<const int64_t> ids) {
  for (const int64_t id : ids) {
    const size_t slot = SlotOf(id);
    if (slot == slots_.size()) continue;
    slots_[slot].removed = true;
    --items_;
    total_length_ -= slots_[slot].length;
  }
  const size_t removed = slots_.size() - items_;
  if (removed > (items_ <= kSmall ? 0 : items_ / kRemovedShare)) DropRemoved();
}

void KeywordIndex::DropRemoved() {
  constexpr uint32_t kGone = ~uint32_t{0};
  std::vector<uint32_t> moved(slots_.size());
  uint32_t next = 0;
  for (size_t slot = 0; slot < slots_.size(); ++slot) moved[slot] = slots_[slot].removed ? kGone : next++;
  std::erase_if(slots_, [](const Item& item) { return item.removed; });
  for (auto entry = postings_.begin(); entry != postings_.end();) {
    auto& list = entry->second;
    size_t kept = 0;
    for (const Posting posting : list) {
      if (const uint32_t slot = moved[posting >> kCountBits]; slot != kGone)
        list[kept++] = (slot << kCountBits) | (posting & kMostCount);
    }
    posting_count_ -= list.size() - kept;
    list.resize(kept);
    if (const auto done = entry++; kept == 0) postings_.erase(done);
  }
}

std::vector<int64_t> KeywordIndex::Ids() const {
  std::vector<int64_t> ids;
  for (const Item& item : slots_) {
    if (!item.removed) ids.push_back(item.id);
  }
  return ids;
}

std::vector<KeywordIndex::Weighed> KeywordIndex::Weigh(absl::Span<const WeightedTerm> query) const {
  std::vector<Weighed> terms(query.size());
  float query_rarity = 0;
  for (size_t i = 0; i < query.size(); ++i) {
    if (const auto found = postings_.find(query[i].term); found != postings_.end()) terms[i].postings = found->second;
    // A term that nothing holds counts as one that a single item does, or it would swamp coverage in a small index.
    const auto counted = census.holders.find(query[i].term);
    const auto holders = static_cast<float>(
        std::max({terms[i].postings.size(), counted != census.holders.end() ? counted->second : 0, size_t{1}}));
    terms[i].rarity =
        query[i].weight *
        std::log(static_cast<float>(std::max(slots_.size(), census.items) + unseen_items_ + 1) / (holders + 0.5F));
    query_rarity += query[i].weight >= kContextWeight ? terms[i].rarity : 0;
  }
  for (size_t i = 0; i < query.size(); ++i)
    terms[i].coverage = query[i].weight >= kContextWeight ? terms[i].rarity / query_rarity : 0;
  return terms;
}

inline KeywordIndex::Match KeywordIndex::MatchOf(const Weighed& term, Posting posting) const {
  const float mean_length = static_cast<float>(total_length_) / std::max(static_cast<float>(items_), 1.0F);
  const auto count = static_cast<float>(posting & kMostCount);
  const float length =
      1 - kLengthPenalty + (kLengthPenalty * static_cast<float>(slots_[posting >> kCountBits].length) / mean_length);
  return {term.rarity * count * (kSaturation + 1) / (count + kSaturation * length), term.coverage};
}

std::vector<int64_t> KeywordIndex::Holders(Term term, size_t most) const {
  std::vector<int64_t> ids;
  const auto found = postings_.find(term);
  if (found == postings_.end() || found->second.size() > most) return ids;
  for (const Posting posting : found->second) {
    if (const Item& item = slots_[posting >> kCountBits]; !item.removed) ids.push_back(item.id);
  }
  return ids;
}

std::vector<Scored> KeywordIndex::Search(absl::Span<const WeightedTerm> query) const {
  std::vector<float> scores(slots_.size());
  for (const Weighed& term : Weigh(query)) {
    for (const Posting posting : term.postings) scores[posting >> kCountBits] += MatchOf(term, posting).score;
  }
  std::vector<Scored> found;
  for (size_t slot = 0; slot < scores.size(); ++slot) {
    if (scores[slot] > 0 && !slots_[slot].removed) found.push_back({slots_[slot].id, scores[slot]});
  }
  return found;
}

// Until the end, an id in the list is a slot, and the list is in their order.
std::vector<Scored> KeywordIndex::Shortlist(std::vector<Weighed> terms, size_t count) const {
  std::ranges::stable_sort(terms, {}, [](const Weighed& term) { return term.postings.size(); });
  std::vector<Scored> list;
  size_t seeding = 0;
  for (; seeding < terms.size() && list.size() < kMostSeeds; ++seeding) {
    const absl::Span<const Posting> postings = terms[seeding].postings;
    const auto before = std::ssize(list);
    for (const Posting posting : postings.last(std::min(postings.size(), kMostSeeds - list.size())))
      list.push_back({posting >> kCountBits});
    std::ranges::inplace_merge(list, list.begin() + before, {}, &Scored::id);
  }
  list.erase(std::ranges::unique(list, {}, &Scored::id).begin(), list.end());
  if (items_ < slots_.size()) std::erase_if(list, [&](const Scored& item) { return slots_[item.id].removed; });
  for (size_t i = 0; i < terms.size(); ++i) {
    const Posting* posting = terms[i].postings.begin();
    for (Scored& item : list) {
      posting = Seek(posting, terms[i].postings.end(), item.id);
      if (posting == terms[i].postings.end()) break;
      if (std::cmp_equal(*posting >> kCountBits, item.id)) item.score += MatchOf(terms[i], *posting).score;
    }
    const size_t kept = std::max(list.size() / kNarrowing, count * kNarrowing);
    if (i < seeding || list.size() <= kept) continue;
    std::vector<Scored> ranked = list;
    std::ranges::nth_element(ranked, ranked.begin() + static_cast<ptrdiff_t>(kept), kBetter);
    std::erase_if(list, [&](const Scored& item) { return !kBetter(item, ranked[kept]); });
  }
  for (Scored& item : list) item.id = slots_[item.id].id;
  return list;
}

std::vector<Scored> KeywordIndex::Best(absl::Span<const WeightedTerm> query, size_t count, Eligible eligible) const {
  std::vector<Scored> found;
  if (items_ > kSmall) {
    found = Shortlist(Weigh(query), count);
    const size_t wanted = std::min(found.size(), count);
    KeepBest(found, count, eligible);
    // If few are eligible, only a whole search can find the rest.
    if (found.size() == wanted) return found;
  }
  found = Search(query);
  KeepBest(found, count, eligible);
  return found;
}

std::vector<float> KeywordIndex::Shares(absl::Span<const Term> terms) const {
  std::vector<WeightedTerm> query(terms.size());
  std::ranges::transform(terms, query.begin(), [](Term term) { return WeightedTerm{term}; });
  std::vector<float> shares(terms.size());
  std::ranges::transform(Weigh(query), shares.begin(), &Weighed::coverage);
  return shares;
}

std::vector<KeywordIndex::Match> KeywordIndex::Explain(absl::Span<const WeightedTerm> query,
                                                       absl::Span<const int64_t> ids) const {
  // Each item as the least posting of its slot, and where it stands in `ids`.
  std::vector<std::pair<uint32_t, uint32_t>> items(ids.size());
  for (size_t place = 0; place < ids.size(); ++place) items[place] = {SlotOf(ids[place]) << kCountBits, place};
  std::ranges::sort(items);
  std::vector<uint32_t> sorted(items.size());
  std::ranges::transform(items, sorted.begin(), [](const auto& item) { return item.first; });
  const absl::Span<const uint32_t> starts = sorted;
  std::vector<bool> selected(slots_.size() + 1);
  for (const uint32_t start : starts) selected[start >> kCountBits] = true;

  const std::vector<Weighed> terms = Weigh(query);
  std::vector<Match> parts(ids.size() * query.size());
  for (size_t term = 0; term < terms.size(); ++term) {
    const absl::Span<const Posting> postings = terms[term].postings;
    const bool leaps = postings.size() > kPostingsPerLeap * starts.size();
    const uint32_t* item = starts.begin();
    for (const Posting* posting = postings.begin(); item != starts.end(); ++posting) {
      if (leaps || posting == postings.begin()) posting = Seek(posting, postings.end(), *item >> kCountBits);
      if (posting == postings.end()) break;
      const size_t slot = *posting >> kCountBits;
      if (!leaps && !selected[slot]) continue;
      for (item = Seek(item, starts.end(), slot); item != starts.end() && *item >> kCountBits == slot; ++item)
        parts[(items[item - starts.begin()].second * query.size()) + term] = MatchOf(terms[term], *posting);
    }
  }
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
