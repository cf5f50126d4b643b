#include "memory/long_term/graph_keeper.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "base/json.h"

namespace contextd {
namespace {

// Searches of a scope wait while this many of its vectors are linked.
constexpr size_t kLinkedAtOnce = 4;
// A graph is saved again once one part in this many is new.
constexpr size_t kStaleShare = 8;

}  // namespace

void GraphKeeper::Consider(const IndexCache::Ptr& cached) {
  {
    const absl::ReaderMutexLock lock(&cached->mutex);
    // A saved graph that is adopted before its vectors have all been read would lose the rest.
    if (cached->index.vectors().unlinked() == 0 || cached->revision == 0) return;
  }
  const absl::MutexLock lock(&mutex_);
  if (std::ranges::none_of(due_,
                           [&](const auto& each) { return !each.owner_before(cached) && !cached.owner_before(each); }))
    due_.push_back(cached);
}

absl::Status GraphKeeper::RestoreOnce(const CallContext& call, ScopeIndex& cached) {
  Origin origin;
  size_t vector_bytes = 0;
  {
    const absl::MutexLock lock(&cached.mutex);
    if (cached.revision == 0 || std::exchange(cached.sought_snapshot, true)) return absl::OkStatus();
    origin = cached.origin;
    vector_bytes = cached.index.vectors().vector_bytes();
  }
  MemoryFile saved;
  RETURN_IF_ERROR(ReadSnapshot(call, store_, cached.scope, origin.embedder, saved));
  if (saved.size() == 0) return absl::OkStatus();
  absl::StatusOr<std::unique_ptr<Graph>> graph = Graph::Load(saved, vector_bytes);
  if (!graph.ok()) spdlog::warn(R"("event":"snapshot_rebuilding","error":{})", Quoted(graph.status().message()));
  const absl::MutexLock lock(&cached.mutex);
  if (graph.ok() && cached.origin == origin) cached.index.vectors().Restore(*std::move(graph));
  return absl::OkStatus();
}

absl::Status GraphKeeper::SaveIfStale(const CallContext& call, ScopeIndex& cached) {
  MemoryFile saved;
  Origin origin;
  int64_t revision = 0;
  {
    const absl::ReaderMutexLock lock(&cached.mutex);
    const VectorIndex& vectors = cached.index.vectors();
    if (vectors.graph() == nullptr || cached.unsaved * kStaleShare < vectors.size()) return absl::OkStatus();
    RETURN_IF_ERROR(vectors.graph()->Save(saved));
    origin = cached.origin;
    revision = cached.revision;
  }
  {
    const absl::MutexLock lock(&cached.mutex);
    cached.unsaved = 0;
  }
  ASSIGN_OR_RETURN(const absl::string_view bytes, saved.View());
  return WriteSnapshot(call, store_, cached.scope, origin, revision, bytes);
}

absl::StatusOr<bool> GraphKeeper::Maintain(const CallContext& call) {
  IndexCache::Ptr cached;
  {
    const absl::MutexLock lock(&mutex_);
    if (due_.empty()) return false;
    cached = due_.front().lock();
    due_.pop_front();
  }
  if (!cached) return true;
  RETURN_IF_ERROR(RestoreOnce(call, *cached));
  bool done = false;
  {
    const absl::MutexLock lock(&cached->mutex);
    VectorIndex& vectors = cached->index.vectors();
    cached->unsaved += std::min(kLinkedAtOnce, vectors.unlinked());
    RETURN_IF_ERROR(vectors.Link(kLinkedAtOnce));
    done = vectors.unlinked() == 0;
  }
  cache_.Account(cached);
  if (done) RETURN_IF_ERROR(SaveIfStale(call, *cached));
  Consider(cached);
  return true;
}

}  // namespace contextd
