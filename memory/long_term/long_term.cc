#include "memory/long_term/long_term.h"

#include <spdlog/spdlog.h>

#include "base/json.h"
#include "memory/store/tables/memories.h"
#include "memory/store/tables/snapshots.h"

namespace contextd {
namespace {

// Searches of a scope wait while this many of its vectors are linked.
constexpr size_t kLinkedAtOnce = 8;
// A graph is saved again once one part in this many is new.
constexpr size_t kStaleShare = 8;
// A session that is replayed at speed folds turns before the worker has embedded them. Up to this many are embedded on
// the spot, so that what it recalls of itself does not depend on timing. At a human pace there are none.
constexpr size_t kEmbeddedOnTheSpot = 64;
// The messages before a request count this much once they are so alike, and not at all if they are unrelated to it.
constexpr float kContextWeight = 0.7F;
constexpr float kSameSubject = 0.2F;
constexpr float kSlack = 0.05F;
// Of those that have no vector yet, so much is embedded on the spot.
constexpr size_t kContextBytes = 800;
// Below what SQLite takes in one value.
constexpr size_t kLargestSnapshot = 900 << 20;

}  // namespace

absl::Status LongTerm::Refresh(Transaction& txn, Cached& cached) {
  const Scope& scope = cached.scope;
  MemoryIndex& index = cached.index;
  ASSIGN_OR_RETURN(const UserRow user, ReadUser(txn, scope));
  const std::string embedder = embedder_ != nullptr ? embedder_->identity() : "";
  if (user.generation != cached.generation || embedder != cached.embedder) {
    cached.embedder = embedder;
    index = MemoryIndex();
    index.vectors() = VectorIndex(graph_from_);
    cached.generation = user.generation;
    cached.revision = 0;
    cached.sought_snapshot = false;
  }
  if (user.revision == cached.revision) return absl::OkStatus();
  txn.OutlastCall();  // Or an index that takes longer to load than callers wait would never be loaded.
  if (user.last_deletion > cached.revision && !index.empty()) {
    ASSIGN_OR_RETURN(const std::vector<int64_t> ids, ReadMemoryIds(txn, scope, scope.memory_namespace));
    index.KeepOnly(ids);
  }
  RETURN_IF_ERROR(ReadMemoriesSince(txn, scope, scope.memory_namespace, cached.revision, embedder,
                                    [&](storage::Memory memory, const std::optional<Vector>& vector) {
                                      cached.mutex.AssertHeld();
                                      index.Add(std::move(memory), vector);
                                    }));
  cached.revision = user.revision;
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<LongTerm::Cached>> LongTerm::Current(const CallContext& call, const Scope& scope) {
  std::shared_ptr<Cached> cached = indexes_.Get(scope.Joined());
  if (!cached) {
    cached = std::make_shared<Cached>();
    cached->scope = scope;
    // Cached before it is filled, so that searches that arrive meanwhile wait for it rather than build their own.
    indexes_.Put(scope.Joined(), cached, 0);
  }
  // The snapshot is taken under the lock, so an index never sees an older one after a newer.
  const absl::MutexLock lock(&cached->mutex);
  RETURN_IF_ERROR(store_.Read(call, [&](Transaction& txn) {
    cached->mutex.AssertHeld();
    return Refresh(txn, *cached);
  }));
  indexes_.Resize(scope.Joined(), sizeof(Cached) + cached->index.bytes());
  if (cached->index.vectors().unlinked() > 0) MarkDue(cached);
  return cached;
}

void LongTerm::CatchUp(CallContext& call, Cached& cached, const MemoryQuery& query) {
  std::vector<MemoryPtr> waiting;
  {
    const absl::ReaderMutexLock lock(&cached.mutex);
    waiting = cached.index.Unembedded(query, kEmbeddedOnTheSpot);
  }
  if (waiting.empty()) return;
  std::vector<std::string> texts(waiting.size());
  std::ranges::transform(waiting, texts.begin(), [](const MemoryPtr& memory) { return SearchText(*memory); });
  const std::vector<Vector> vectors = embedder_->EmbedAll(call, texts).value_or(std::vector<Vector>());
  const absl::MutexLock lock(&cached.mutex);
  for (size_t i = 0; i < vectors.size(); ++i) cached.index.SetVector(waiting[i], vectors[i]);
}

void LongTerm::LeanToContext(CallContext& call, Cached& cached, MemoryQuery& query) const {
  const Vector asked = query.vector.value_or(Vector());
  Vector context;
  float count = 0;
  size_t embedded_bytes = 0;
  for (auto message = query.recent.rbegin(); message != query.recent.rend(); ++message) {
    const auto& [sequence, text] = *message;
    absl::StrAppend(&query.question.background, text, "\n");
    Vector vector;
    {
      const absl::ReaderMutexLock lock(&cached.mutex);
      vector = cached.index.VectorOf(query.session, sequence);
    }
    embedded_bytes += vector.empty() ? text.size() : 0;
    if (vector.empty() && embedded_bytes <= kContextBytes) vector = embedder_->Embed(call, text);
    if (!vector.empty()) context = Blend(context, vector, 1 / std::max(count++, 1.0F));
  }
  if (context.size() != asked.size()) return;
  const float unrelated = embedder_->Unrelated(query.question.text);
  const float continuity = (Similarity(asked, context) - unrelated) / (1 - unrelated);
  query.question.background_weight = std::clamp((continuity + kSlack) / kSameSubject, 0.0F, 1.0F);
  query.leaning = Blend(asked, context, kContextWeight * query.question.background_weight);
}

absl::StatusOr<std::vector<Recalled>> LongTerm::Search(CallContext& call, const Scope& scope, MemoryQuery& query) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Cached> cached, Current(call, scope));
  if (embedder_ != nullptr && !query.vector) {
    {
      const absl::ReaderMutexLock lock(&cached->mutex);
      if (!cached->index.Any(query)) return std::vector<Recalled>();
    }
    query.vector = embedder_->Embed(call, query.question.Joined());
  }
  if (embedder_ != nullptr && !query.session.empty()) CatchUp(call, *cached, query);
  const bool by_meaning = embedder_ != nullptr && query.vector && !query.vector->empty();
  const std::string asked = query.question.Joined();
  // Only the gate needs the landmarks.
  const Landmarks* landmarks = by_meaning && query.gated ? embedder_->landmarks(call, asked) : nullptr;
  MemoryQuery leaning = query;
  if (by_meaning) LeanToContext(call, *cached, leaning);
  const absl::ReaderMutexLock lock(&cached->mutex);
  return cached->index.Search(leaning, by_meaning ? embedder_->Unrelated(asked) : 0, landmarks);
}

absl::StatusOr<std::vector<MemoryPtr>> LongTerm::FindKeys(CallContext& call, const Scope& scope,
                                                          absl::Span<const std::string> keys, absl::Time now) {
  std::vector<MemoryPtr> found;
  if (keys.empty()) return found;
  ASSIGN_OR_RETURN(const std::shared_ptr<Cached> cached, Current(call, scope));
  const absl::ReaderMutexLock lock(&cached->mutex);
  for (const std::string& key : keys) found.push_back(cached->index.Current(key, now));
  return found;
}

void LongTerm::MarkDue(const std::shared_ptr<Cached>& cached) {
  const absl::MutexLock lock(&due_mutex_);
  due_[cached->scope.Joined()] = cached;
}

absl::StatusOr<bool> LongTerm::Grow(const CallContext& call, Cached& cached) {
  const absl::MutexLock lock(&cached.mutex);
  VectorIndex& vectors = cached.index.vectors();
  if (vectors.unlinked() > 0 && !std::exchange(cached.sought_snapshot, true)) {
    ASSIGN_OR_RETURN(const std::string saved, store_.Fetch(call, [&](Transaction& txn) {
      return ReadSnapshot(txn, cached.scope, embedder_->identity());
    }));
    if (const absl::Status status = saved.empty() ? absl::OkStatus() : vectors.Restore(saved); !status.ok()) {
      spdlog::warn(R"("event":"snapshot_rebuilding","error":{})", Quoted(status.message()));
    }
  }
  cached.unsaved += std::min(kLinkedAtOnce, vectors.unlinked());
  RETURN_IF_ERROR(vectors.Link(kLinkedAtOnce));
  indexes_.Resize(cached.scope.Joined(), sizeof(Cached) + cached.index.bytes());
  return vectors.unlinked() > 0;
}

absl::Status LongTerm::SaveIfStale(const CallContext& call, Cached& cached) {
  std::string saved;
  int64_t generation = 0;
  {
    const absl::MutexLock lock(&cached.mutex);
    const VectorIndex& vectors = cached.index.vectors();
    if (vectors.graph() == nullptr || cached.unsaved * kStaleShare < vectors.size()) return absl::OkStatus();
    cached.unsaved = 0;
    if (vectors.graph()->bytes() > kLargestSnapshot) return absl::OkStatus();
    ASSIGN_OR_RETURN(saved, vectors.graph()->Save());
    generation = cached.generation;
  }
  return store_.Write(call, [&](Transaction& txn) {
    return WriteSnapshot(txn, cached.scope, generation, embedder_->identity(), saved);
  });
}

absl::StatusOr<bool> LongTerm::Maintain(const CallContext& call) {
  std::shared_ptr<Cached> cached;
  {
    const absl::MutexLock lock(&due_mutex_);
    if (due_.empty()) return false;
    cached = due_.extract(due_.begin()).mapped().lock();
  }
  if (!cached) return true;
  ASSIGN_OR_RETURN(const bool more, Grow(call, *cached));
  if (more) {
    MarkDue(cached);
  } else {
    RETURN_IF_ERROR(SaveIfStale(call, *cached));
  }
  return true;
}

}  // namespace contextd
