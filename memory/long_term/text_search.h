#pragma once

#include <deque>

#include "absl/synchronization/mutex.h"
#include "base/lru_cache.h"
#include "memory/store/store.h"
#include "retrieval/index/text_index.h"
#include "retrieval/models/embedder.h"

namespace contextd {

// Searches an agent's tools or rules. A text's vector is kept by its content, so it outlives a restart and serves every
// agent that has that text. Thread-safe.
class TextSearch {
 public:
  // A list with up to this many new texts is embedded by its first search, and a larger one in the background.
  static constexpr size_t kOnTheSpot = 32;

  // The arguments must outlive it. Without an embedder, searches use keywords alone.
  TextSearch(Store& store, const Embedder* embedder) : store_(store), embedder_(embedder) {}

  struct Found {
    // Best first.
    std::vector<Hit> hits;
    // For TextIndex::RankLike.
    std::string model;
  };

  // The default multilingual model takes some unrelated sentences for alike. That is worth it where a miss costs more
  // than a wrong hit.
  enum class Meaning : uint8_t { kInAnyLanguage, kByTheMainModel };

  // Ranks the texts by keywords, and by meaning too once all are embedded.
  Found Search(CallContext& call, const Question& question, Eligible eligible, const std::shared_ptr<TextIndex>& index,
               Meaning meaning = Meaning::kInAnyLanguage);

  // Has EmbedSome work on the index, unless it is dropped first. `model` is by default the one for the texts' language.
  void Enqueue(const std::shared_ptr<TextIndex>& index, const Embedder* model = nullptr);
  // Returns whether there was anything to embed. For one thread only.
  absl::StatusOr<bool> EmbedSome(CallContext& call);
  // The texts that await a vector.
  int64_t Backlog();

 private:
  struct Waiting {
    std::weak_ptr<TextIndex> index;
    // Null for the one that reads the texts' own language.
    const Embedder* model = nullptr;
  };

  // Gives the index the vectors that are kept, and embeds up to `most` more. With `all_or_none`, it embeds none unless
  // that completes the index.
  absl::Status Fill(CallContext& call, const Embedder& model, size_t most, bool all_or_none, TextIndex& index);

  Store& store_;
  const Embedder* const embedder_;
  LruCache<const Vector> recent_{8 << 20};
  absl::Mutex mutex_;
  std::deque<Waiting> waiting_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace contextd
