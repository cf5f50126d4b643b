#pragma once

#include <vector>

#include "absl/synchronization/mutex.h"
#include "contextd/v1/assemble.pb.h"
#include "retrieval/index/fusion.h"
#include "retrieval/models/embedder.h"

namespace contextd {

// Ranks a catalogue's tools against a request, by the keywords of their names, descriptions and parameters, and by
// meaning once all of them are embedded. Thread-safe.
class ToolRouter {
 public:
  // A catalogue up to this size is embedded by its first Rank. A larger one is left to whoever calls Embed.
  static constexpr size_t kEmbeddedOnTheSpot = 32;

  explicit ToolRouter(const std::vector<v1::Tool>& tools);

  absl::Status Embed(const Embedder& embedder, size_t most);
  int64_t unembedded() const;

  // Best first. An id is a position in the catalogue. `embedder` may be null.
  absl::StatusOr<std::vector<Hit>> Rank(const Question& question, const Embedder* embedder, Eligible eligible);

 private:
  std::vector<std::string> purposes_;  // What is embedded.
  absl::Mutex embedding_;
  mutable absl::Mutex mutex_ ABSL_ACQUIRED_AFTER(embedding_);
  HybridIndex index_ ABSL_GUARDED_BY(mutex_);
  size_t embedded_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace contextd
