#pragma once

#include <cstdint>

#include "service/assembly/draft.h"

namespace contextd {

// Under an automatic profile, whether to fold is a choice between renting and buying. Carrying tokens that a fold would
// free costs their cached price on every call. A fold costs writing what it keeps to the cache again, and reading again
// some of what it dropped.
struct Payoff {
  // Since the last fold, this call included, in input tokens.
  int64_t rent = 0;
  // A fold pays from 1 on.
  double ripeness = 0;
};

// What a fold under an automatic profile keeps of what was fetched. See FoldRoom::kept. A session whose model keeps
// reading again what folds took gets more.
int TokensToKeep(const Draft& draft);

// What it keeps whole of what was concluded.
int ConcludedAllowance(const Session& session, const v1::HistoryOptions& options, const Model& model);

// `cache_lost` is for a call whose history must be written to the cache again in any case.
Payoff WeighFold(const Draft& draft, bool cache_lost);

}  // namespace contextd
