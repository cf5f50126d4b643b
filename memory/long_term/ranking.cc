#include "memory/long_term/ranking.h"

#include <algorithm>

#include "retrieval/gate.h"

namespace contextd {
namespace {

// A term's worth in the next turn, the share of that left at each further turn, and its worth in the turn before.
constexpr float kForward = 0.6F;
constexpr float kFade = 0.7F;
constexpr float kBackward = 0.4F;

constexpr float kNeighbourShare = 0.15F;
constexpr float kSessionShare = 0.2F;

constexpr float kSpeakerBoost = 1.75F;
constexpr float kPeriodBoost = 2;
// So that a question about a time alone finds something.
constexpr float kPeriodBase = 0.15F;
// People tell of things some days after they happen.
constexpr int kDaysLate = 7;

constexpr float kLatestBase = 2;
constexpr float kFloor = 0.25F;

}  // namespace

void SpreadTerms(absl::Span<const Place> places, absl::Span<const KeywordIndex::Match> parts, absl::Span<Hit> hits) {
  const size_t terms = hits.empty() ? 0 : parts.size() / hits.size();
  std::vector<float> carried(terms);
  for (size_t i = 0; i < hits.size(); ++i) {
    if (!places[i].follows) std::ranges::fill(carried, 0);
    const bool followed = i + 1 < hits.size() && places[i + 1].follows;
    hits[i].score = 0;
    for (size_t term = 0; term < terms; ++term) {
      const float own = parts[(i * terms) + term].score;
      const float next = followed ? parts[((i + 1) * terms) + term].score : 0;
      hits[i].score += std::max({own, carried[term], kBackward * next});
      carried[term] = std::max(kFade * carried[term], kForward * own);
    }
  }
}

void ShareScores(absl::Span<const Place> places, absl::Span<Hit> hits) {
  std::vector<float> own(hits.size());
  absl::flat_hash_map<uint64_t, float> best;
  for (size_t i = 0; i < hits.size(); ++i) {
    own[i] = hits[i].score;
    best[places[i].thread] = std::max(best[places[i].thread], own[i]);
  }
  for (size_t i = 0; i < hits.size(); ++i) {
    // A memory with no neighbour stands in for it, or a stated fact would lose to any chat about it.
    const float before = places[i].follows ? own[i - 1] : own[i];
    const float after = i + 1 < hits.size() && places[i + 1].follows ? own[i + 1] : own[i];
    hits[i].score += (kNeighbourShare * (before + after)) + (kSessionShare * best[places[i].thread]);
  }
}

absl::CivilDay DayOf(const storage::Memory& memory, absl::TimeZone zone) {
  return absl::ToCivilDay(absl::FromUnixMicros(memory.time()), zone);
}

void Boost(const std::optional<Period>& period, Recalled& found) {
  if (period && period->Holds(DayOf(*found.memory, period->zone), kDaysLate)) {
    found.in_period = period->Holds(DayOf(*found.memory, period->zone));
    found.score = kPeriodBoost * (found.score + (found.in_period ? kPeriodBase : 0));
  }
  if (found.by_named_speaker) found.score *= kSpeakerBoost;
}

void BoostLatest(Recalled& found) {
  found.in_period = true;
  // What the person said tells the subjects in fewer words than the replies do.
  found.score +=
      found.memory->speaker() == "assistant" || found.memory->by_assistant() ? kLatestBase : kLatestBase + kPeriodBase;
}

void KeepAboveFloor(std::vector<Recalled>& ranked) {
  const float floor = ranked.empty() ? 0 : kFloor * ranked.front().score;
  std::erase_if(ranked, [&](const Recalled& found) {
    const storage::MemoryKind kind = found.memory->kind();
    const bool stated = kind == storage::MEMORY_KIND_FACT || kind == storage::MEMORY_KIND_PROFILE;
    return found.score < floor && !found.bears && !(stated && IsOnTopic(found));
  });
}

}  // namespace contextd
