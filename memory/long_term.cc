#include "memory/long_term.h"

#include "memory/store/memories.h"

namespace contextd {
namespace {

// Searches of a scope wait while this many of its vectors are linked.
constexpr size_t kLinkedAtOnce = 8;

}  // namespace

absl::Status LongTerm::Refresh(Transaction& txn, const Scope& scope, Cached& cached) {
  ASSIGN_OR_RETURN(const UserRow user, ReadUser(txn, scope));
  if (user.generation != cached.generation) {
    cached.index = MemoryIndex();
    cached.generation = user.generation;
    cached.revision = 0;
  }
  if (user.revision == cached.revision) return absl::OkStatus();
  if (user.last_deletion > cached.revision && !cached.index.empty()) {
    ASSIGN_OR_RETURN(const std::vector<int64_t> ids, ReadMemoryIds(txn, scope, scope.memory_namespace));
    cached.index.KeepOnly(ids);
  }
  RETURN_IF_ERROR(ReadMemoriesSince(
      txn, scope, scope.memory_namespace, cached.revision, embedder_ != nullptr ? embedder_->identity() : "",
      [&](storage::Memory memory, const Vector& vector) { cached.index.Add(std::move(memory), vector); }));
  cached.revision = user.revision;
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<LongTerm::Cached>> LongTerm::Current(const Scope& scope) {
  const std::string key = scope.Prefix() + scope.memory_namespace;
  std::shared_ptr<Cached> cached = indexes_.Get(key);
  if (!cached) cached = std::make_shared<Cached>();
  // The snapshot is taken under the lock, so an index never sees an older one after a newer.
  const absl::MutexLock lock(&cached->mutex);
  RETURN_IF_ERROR(store_.Read([&](Transaction& txn) { return Refresh(txn, scope, *cached); }));
  indexes_.Put(key, cached, cached->index.bytes());
  if (cached->index.vectors().unlinked() > 0) {
    const absl::MutexLock due_lock(&due_mutex_);
    due_[key] = cached;
  }
  return cached;
}

absl::StatusOr<std::vector<Recalled>> LongTerm::Search(const Scope& scope, const MemoryQuery& query) {
  ASSIGN_OR_RETURN(const std::shared_ptr<Cached> cached, Current(scope));
  {
    const absl::ReaderMutexLock lock(&cached->mutex);
    if (!cached->index.Any(query.accepts)) return std::vector<Recalled>();  // Spares the embedder.
  }
  Vector vector;
  if (embedder_ != nullptr) {
    ASSIGN_OR_RETURN(vector, embedder_->Embed(query.text));
  }
  const absl::ReaderMutexLock lock(&cached->mutex);
  return cached->index.Search(query, std::move(vector));
}

absl::StatusOr<bool> LongTerm::Maintain() {
  std::pair<std::string, std::weak_ptr<Cached>> next;
  {
    const absl::MutexLock lock(&due_mutex_);
    if (due_.empty()) return false;
    next = *due_.begin();
    due_.erase(due_.begin());
  }
  const std::shared_ptr<Cached> cached = next.second.lock();
  if (!cached) return true;
  const absl::MutexLock lock(&cached->mutex);
  RETURN_IF_ERROR(cached->index.vectors().Link(kLinkedAtOnce));
  if (cached->index.vectors().unlinked() > 0) {
    const absl::MutexLock due_lock(&due_mutex_);
    due_.insert(std::move(next));
  }
  return true;
}

}  // namespace contextd
