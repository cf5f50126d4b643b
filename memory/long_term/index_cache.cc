#include "memory/long_term/index_cache.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "memory/store/tables/memories.h"

namespace contextd {
namespace {

constexpr int64_t kAll = std::numeric_limits<int64_t>::max();
// A call reads so many rows itself. The loader reads so many in one turn.
constexpr int64_t kOnTheSpot = 128;
constexpr size_t kPage = 32;
// The deleted chunks of a larger collection are looked for by the loader. Meanwhile a search leaves them out.
constexpr size_t kPrunedOnTheSpot = 20'000;
// A user's index is held apart once it is over this, and over a quarter of the cache.
constexpr size_t kLeastHeld = 4 << 20;
// Calls wait for a load until it is this old, or half their time is gone. Once it is slow, only a few wait.
constexpr absl::Duration kLongestLoad = absl::Seconds(20);
constexpr absl::Duration kSlowLoad = absl::Seconds(1);
constexpr int kMostWaiters = 16;
constexpr absl::Duration kBetweenChecks = absl::Milliseconds(10);

bool IsLoading(const ScopeIndex* cached) ABSL_NO_THREAD_SAFETY_ANALYSIS {
  return cached->loads_ended < cached->loads_begun;
}

absl::StatusOr<std::vector<Incoming>> ReadRows(Transaction& txn, const Scope& scope, absl::Span<const int64_t> ids,
                                               const Origin& origin) {
  std::vector<Incoming> rows;
  RETURN_IF_ERROR(
      ReadMemories(txn, scope, ids, origin.embedder, [&](storage::Memory memory, std::optional<Vector> vector) {
        rows.push_back({std::move(memory), std::move(vector)});
      }));
  return rows;
}

void FindTerms(int64_t last_known, std::vector<Incoming>& rows) {
  for (Incoming& row : rows) {
    if (row.memory.id() > last_known) row.terms = Terms(SearchText(row.memory));
  }
}

// `live` has every id up to `last` that is stored.
std::vector<int64_t> Deleted(const MemoryIndex& index, const std::vector<int64_t>& live, int64_t last) {
  std::vector<int64_t> deleted;
  std::ranges::set_difference(index.Ids(), live, std::back_inserter(deleted));
  deleted.erase(std::ranges::upper_bound(deleted, last), deleted.end());
  return deleted;
}

// False if the call should go on without it.
absl::StatusOr<bool> AwaitLoad(const CallContext& call, absl::Time arrived, ScopeIndex& cached) {
  const int place = ++cached.waiters;
  const absl::Cleanup leave = [&] { --cached.waiters; };
  const absl::ReaderMutexLock lock(&cached.mutex);
  const absl::Time until = std::min(arrived + ((call.deadline() - arrived) / 2),
                                    cached.load_begun + (place > kMostWaiters ? kSlowLoad : kLongestLoad));
  const int64_t load = cached.loads_begun;
  const auto has_ended = [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS { return cached.loads_ended >= load; };
  while (!has_ended()) {
    RETURN_IF_ERROR(call.Check());
    if (call.missed_index || absl::Now() > until) return false;
    cached.mutex.AwaitWithTimeout(absl::Condition(&has_ended), kBetweenChecks);
  }
  RETURN_IF_ERROR(cached.load_status);
  return true;
}

}  // namespace

// An index as it was before the store was read, so the store is at least as new.
struct IndexCache::State {
  explicit State(ScopeIndex& cached) {
    const absl::ReaderMutexLock lock(&cached.mutex);
    origin = cached.origin;
    revision = cached.revision;
    last_id = cached.index.last_id();
    prunes_later = cached.is_collection() && cached.index.size() > kPrunedOnTheSpot;
    loading = IsLoading(&cached);
  }

  Origin origin;
  int64_t revision;
  int64_t last_id;
  bool prunes_later;
  bool loading;
};

struct IndexCache::Changes {
  Origin origin;
  UserRow user;
  // Nothing in the index is of use.
  bool afresh = false;
  // The rows that are new, or have a new vector.
  std::vector<int64_t> ids;
  bool has_deletions = false;
  // Every stored id, if there are deletions and they are not left to the loader.
  std::optional<std::vector<int64_t>> live;
};

struct IndexCache::Load {
  std::optional<Changes> changes;
  size_t done = 0;
};

IndexCache::IndexCache(Store& store, std::function<std::string()> embedder, Options options)
    : store_(store), embedder_(std::move(embedder)), options_(options), usual_(options.cache_bytes), loader_([this] {
        return Step();
      }) {}

IndexCache::Ptr IndexCache::Peek(const Scope& scope) {
  const std::string key = scope.Joined();
  const Ptr cached = usual_.Get(key);
  return cached ? cached : held_.Get(key);
}

IndexCache::Ptr IndexCache::Find(const Scope& scope) {
  const std::string key = scope.Joined();
  const absl::MutexLock lock(&mutex_);
  if (Ptr cached = usual_.Get(key)) return cached;
  if (Ptr cached = held_.Get(key)) return cached;
  Ptr cached = std::make_shared<ScopeIndex>();
  cached->scope = scope;
  (cached->is_collection() ? held_ : usual_).Put(key, cached, sizeof(ScopeIndex));
  return cached;
}

void IndexCache::Account(const Ptr& cached) {
  size_t bytes = sizeof(ScopeIndex);
  bool held = cached->is_collection();
  {
    const absl::ReaderMutexLock lock(&cached->mutex);
    bytes += cached->index.bytes();
    held |= IsLoading(cached.get()) || bytes > std::max(options_.cache_bytes / 4, kLeastHeld);
  }
  const std::string key = cached->scope.Joined();
  LruCache<ScopeIndex>& right = held ? held_ : usual_;
  if (const absl::MutexLock lock(&mutex_); (held ? usual_ : held_).Get(key) == cached) {
    right.Put(key, cached, 0);
    (held ? usual_ : held_).Erase(key);
  }
  right.Resize(key, bytes);
}

void IndexCache::EvictIdle() {
  const bool has_room = held_.bytes() <= options_.cache_bytes;
  usual_.Sweep([](const ScopeIndex&) { return false; });
  held_.Sweep([&](const ScopeIndex& cached) { return has_room && cached.is_collection(); });
}

void IndexCache::Forget(const UserKey& key) {
  usual_.EraseStartingWith(key.Prefix());
  held_.EraseStartingWith(key.Prefix());
}

absl::StatusOr<IndexCache::Changes> IndexCache::ReadChanges(Transaction& txn, const Scope& scope, const State& state,
                                                            int64_t limit) const {
  Changes changes;
  ASSIGN_OR_RETURN(changes.user, ReadUser(txn, scope));
  const UserRow& user = changes.user;
  changes.origin = {user.generation, txn.lineage(), embedder_()};
  changes.afresh = changes.origin != state.origin || user.revision < state.revision;
  if (user.generation == 0 || user.generation == kBeingErased || (!changes.afresh && user.revision == state.revision))
    return changes;
  ASSIGN_OR_RETURN(changes.ids, ReadMemoryIds(txn, scope, changes.afresh ? 0 : state.revision, limit));
  changes.has_deletions = !changes.afresh && user.last_deletion > state.revision;
  if (changes.has_deletions && (limit == kAll || !state.prunes_later)) {
    ASSIGN_OR_RETURN(changes.live, ReadMemoryIds(txn, scope, 0, kAll));
  }
  return changes;
}

MemoryIndex IndexCache::Reset(const Origin& origin, ScopeIndex& cached) const {
  cached.origin = origin;
  cached.revision = 0;
  cached.sought_snapshot = false;
  MemoryIndex old = std::exchange(cached.index, {});
  cached.index.vectors() = VectorIndex(options_.graph_from);
  return old;
}

absl::StatusOr<IndexCache::Progress> IndexCache::CatchUp(const CallContext& call, const Ptr& cached) {
  const State state(*cached);
  if (state.loading) return Progress::kLoading;
  Changes changes;
  std::vector<Incoming> rows;
  RETURN_IF_ERROR(store_.Read(call, [&](Transaction& txn) -> absl::Status {
    ASSIGN_OR_RETURN(changes, ReadChanges(txn, cached->scope, state, kOnTheSpot + 1));
    if (std::ssize(changes.ids) > kOnTheSpot) return absl::OkStatus();
    ASSIGN_OR_RETURN(rows, ReadRows(txn, cached->scope, changes.ids, changes.origin));
    return absl::OkStatus();
  }));
  if (!changes.afresh && changes.user.revision == state.revision) return Progress::kCurrent;
  FindTerms(changes.afresh ? 0 : state.last_id, rows);

  std::optional<MemoryIndex> old;
  const absl::MutexLock lock(&cached->mutex);
  if (IsLoading(cached.get())) return Progress::kLoading;
  if (cached->origin != state.origin ||
      (changes.afresh ? cached->revision != state.revision : cached->revision < state.revision))
    return Progress::kRaced;
  if (!changes.afresh && cached->revision >= changes.user.revision) return Progress::kCurrent;
  if (changes.afresh) old = Reset(changes.origin, *cached);
  if (std::ssize(changes.ids) > kOnTheSpot) {
    ++cached->loads_begun;
    cached->load_begun = absl::Now();
    EnqueueLoad(cached);
    return Progress::kLoading;
  }
  if (changes.live) {
    cached->index.Remove(Deleted(cached->index, *changes.live, changes.user.last_memory));
  } else if (changes.has_deletions && !std::exchange(cached->awaits_pruning, true)) {
    Enqueue([this, weak = std::weak_ptr(cached)] {
      // If it fails, they wait for the next deletion.
      if (const Ptr alive = weak.lock()) Prune(*alive).IgnoreError();
      return false;
    });
  }
  for (Incoming& row : rows) cached->index.Add(std::move(row));
  cached->revision = changes.user.revision;
  return Progress::kCurrent;
}

absl::StatusOr<IndexCache::Ptr> IndexCache::Current(CallContext& call, const Scope& scope) {
  const absl::Time arrived = absl::Now();
  Ptr cached = Find(scope);
  // A load that was under way may have missed the newest commits. The one after it cannot have.
  for (int loads = 0; loads < 2;) {
    ASSIGN_OR_RETURN(const Progress progress, CatchUp(call, cached));
    if (progress == Progress::kRaced) continue;
    Account(cached);
    if (progress == Progress::kCurrent) break;
    ASSIGN_OR_RETURN(const bool loaded, AwaitLoad(call, arrived, *cached));
    if (!loaded) {
      call.missed_index = true;
      return cached->is_collection() ? cached : nullptr;
    }
    ++loads;
  }
  return cached;
}

absl::StatusOr<bool> IndexCache::LoadSome(Load& load, ScopeIndex& cached) {
  const CallContext call = CallContext::InBackground();
  const State state(cached);
  std::optional<MemoryIndex> old;
  if (!load.changes) {
    ASSIGN_OR_RETURN(Changes changes,
                     store_.Fetch(call, [&](Transaction& txn) { return ReadChanges(txn, cached.scope, state, kAll); }));
    const absl::MutexLock lock(&cached.mutex);
    if (changes.afresh) old = Reset(changes.origin, cached);
    if (changes.live) cached.index.Remove(Deleted(cached.index, *changes.live, changes.user.last_memory));
    load = {std::move(changes)};
    return true;
  }
  const Changes& changes = *load.changes;
  const absl::Span<const int64_t> page = absl::MakeConstSpan(changes.ids).subspan(load.done, kPage);
  absl::StatusOr<std::vector<Incoming>> rows =
      store_.Fetch(call, [&](Transaction& txn) -> absl::StatusOr<std::vector<Incoming>> {
        ASSIGN_OR_RETURN(const UserRow user, ReadUser(txn, cached.scope));
        if (Origin{user.generation, txn.lineage(), embedder_()} != changes.origin)
          return absl::AbortedError("start again");
        return ReadRows(txn, cached.scope, page, changes.origin);
      });
  if (absl::IsAborted(rows.status())) {
    load = {};
    return true;
  }
  RETURN_IF_ERROR(rows.status());
  FindTerms(state.last_id, *rows);
  const absl::MutexLock lock(&cached.mutex);
  for (Incoming& row : *rows) cached.index.Add(std::move(row));
  load.done += page.size();
  if (load.done == changes.ids.size()) cached.revision = changes.user.revision;
  return load.done < changes.ids.size();
}

absl::Status IndexCache::Prune(ScopeIndex& cached) {
  {
    const absl::MutexLock lock(&cached.mutex);
    cached.awaits_pruning = false;
  }
  UserRow user;
  int64_t lineage = 0;
  std::vector<int64_t> ids;
  RETURN_IF_ERROR(store_.Read(CallContext::InBackground(), [&](Transaction& txn) -> absl::Status {
    ASSIGN_OR_RETURN(user, ReadUser(txn, cached.scope));
    lineage = txn.lineage();
    ASSIGN_OR_RETURN(ids, ReadMemoryIds(txn, cached.scope, 0, kAll));
    return absl::OkStatus();
  }));
  const absl::MutexLock lock(&cached.mutex);
  if (cached.origin.generation == user.generation && cached.origin.lineage == lineage)
    cached.index.Remove(Deleted(cached.index, ids, user.last_memory));
  return absl::OkStatus();
}

void IndexCache::EnqueueLoad(const Ptr& cached) {
  Enqueue([this, weak = std::weak_ptr(cached), load = Load()]() mutable {
    const Ptr alive = weak.lock();
    if (!alive) return false;
    const absl::StatusOr<bool> more = LoadSome(load, *alive);
    if (!more.value_or(false)) {
      const absl::MutexLock lock(&alive->mutex);
      alive->load_status = more.status();
      ++alive->loads_ended;
    }
    Account(alive);
    return more.value_or(false);
  });
}

void IndexCache::Enqueue(std::function<bool()> step) {
  const absl::MutexLock lock(&mutex_);
  steps_.push_back(std::move(step));
  loader_.Wake();
}

Background::Result IndexCache::Step() {
  std::function<bool()> step;
  {
    const absl::MutexLock lock(&mutex_);
    if (steps_.empty()) return Background::Result::kIdle;
    step = std::move(steps_.front());
    steps_.pop_front();
  }
  if (step()) Enqueue(std::move(step));
  return Background::Result::kWorked;
}

}  // namespace contextd
