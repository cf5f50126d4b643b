#pragma once

#include <vector>

#include "memory/long_term/memory_index.h"

namespace contextd {

// How a conversation's shape bears on a search. An answer rarely repeats the words of its question, and "the phone
// number is…" comes turns after the name that it belongs to.

// How far a hit's words reach.
inline constexpr int kTurnsBefore = 1;
inline constexpr int kTurnsAfter = 6;

// Where a candidate stands among the others, which are in the order they were said.
struct Place {
  uint64_t thread = 0;
  // It comes straight after the candidate before it.
  bool follows = false;
};

// Lets each term count, fading, for the turns around one that holds it. `parts` is the hits' KeywordIndex::Explain.
void SpreadTerms(absl::Span<const Place> places, absl::Span<const KeywordIndex::Match> parts, absl::Span<Hit> hits);

// Adds to each fused score a share of its neighbours' and of the best in its session.
void ShareScores(absl::Span<const Place> places, absl::Span<Hit> hits);

// Raises what was said in the period or by the speaker that the question names. Neither is a filter.
void Boost(const std::optional<Period>& period, Recalled& found);

// Raises a turn of the latest session, for a request that asks what that was about.
void BoostLatest(Recalled& found);

absl::CivilDay DayOf(const storage::Memory& memory, absl::TimeZone zone);

// Drops what is far weaker than the best of `ranked`. A stated fact on the topic stays, and so does what bears on the
// request, since the best is often no more than the same question, asked before.
void KeepAboveFloor(std::vector<Recalled>& ranked);

}  // namespace contextd
