#pragma once

#include "memory/background/background.h"
#include "memory/background/purger.h"
#include "memory/long_term/long_term.h"
#include "memory/long_term/text_search.h"
#include "memory/store/tables/memories.h"
#include "retrieval/models/embedder.h"

namespace contextd {

// The background thread. Its work is whatever the store says is not yet derived, so a crash loses none of it.
class Worker {
 public:
  // The arguments must outlive it. `embedder` may be null.
  Worker(Store& store, const Embedder* embedder, LongTerm& long_term, TextSearch& texts, Purger& purger,
         std::function<absl::Time()> clock);

  // Says that there may be work. Without it, the worker looks once a second.
  void Wake() { thread_.Wake(); }

  // Embeds an agent's tools or rules, unless the agent is dropped first.
  void Embed(const std::shared_ptr<TextIndex>& index);
  // The memories, tools and rules that await a vector.
  absl::StatusOr<int64_t> Backlog(const CallContext& call);

 private:
  Background::Result Step();
  // Each returns whether it found anything to do.
  absl::StatusOr<bool> EmbedInTurn();
  absl::StatusOr<bool> EmbedSome();
  absl::StatusOr<bool> EmbedLane(Lane lane);
  absl::StatusOr<bool> DeleteExpired();
  absl::StatusOr<bool> Tidy();

  Store& store_;
  const Embedder* const embedder_;
  LongTerm& long_term_;
  TextSearch& texts_;
  Purger& purger_;
  const std::function<absl::Time()> clock_;
  CallContext call_ = CallContext::InBackground();
  // The first purge is at once, for what a crash left owed.
  absl::Time next_purge_ = absl::InfinitePast();
  absl::Time next_eviction_ = absl::InfinitePast();
  // An embeddings server that fails is asked less and less often.
  absl::Time next_embedding_ = absl::InfinitePast();
  absl::Duration pause_;
  int64_t lane_ = 0;
  Background thread_;
};

}  // namespace contextd
