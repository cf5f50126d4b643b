#pragma once

#include "memory/background/background.h"
#include "memory/background/give_way.h"
#include "memory/background/mirror_keeper.h"
#include "memory/long_term/long_term.h"
#include "memory/long_term/text_search.h"
#include "memory/store/tables/embedding.h"
#include "retrieval/models/embedder.h"

namespace contextd {

// The threads that embed, link graphs and keep mirrors. Their work is whatever the store says is not yet derived, so a
// crash loses none of it.
class Worker {
 public:
  // The arguments must outlive it. `embedder` may be null.
  Worker(Store& store, const Embedder* embedder, LongTerm& long_term, TextSearch& texts, int64_t pgvector_from);

  // Says that there may be work. Without it, the worker looks once a second.
  void Wake() { embedding_.Wake(); }
  // Embeds an agent's tools or rules, unless the agent is dropped first.
  void Embed(const std::shared_ptr<TextIndex>& index);
  // The memories, tools and rules that await a vector.
  absl::StatusOr<int64_t> Backlog(const CallContext& call);

 private:
  // Each returns whether it may have more to do at once.
  absl::StatusOr<bool> EmbedInTurn();
  absl::StatusOr<bool> EmbedSome();
  absl::StatusOr<bool> EmbedLane(Lane lane);
  absl::StatusOr<bool> Announce();
  // The one model whose replicas embed memories, so that none undoes another's work. Empty until that is known.
  std::string Leader();

  Store& store_;
  const Embedder* const embedder_;
  LongTerm& long_term_;
  TextSearch& texts_;
  MirrorKeeper mirrors_;
  Courtesy courtesy_;
  CallContext call_ = CallContext::InBackground();
  // An embeddings server that fails is asked less and less often.
  absl::Time next_embedding_ = absl::InfinitePast();
  absl::Duration pause_;
  int64_t lane_ = 0;
  Rota rota_;
  absl::Time announced_ = absl::InfinitePast();
  absl::Mutex mutex_;
  std::string leader_ ABSL_GUARDED_BY(mutex_);
  Background embedding_;
  Background linking_;
  Background announcing_;
  Background mirroring_;
};

}  // namespace contextd
