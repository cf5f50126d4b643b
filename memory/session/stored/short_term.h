#pragma once

#include "absl/time/time.h"
#include "base/lru_cache.h"
#include "memory/session/session.h"
#include "memory/store/store.h"
#include "retrieval/text/tokenizer.h"

namespace contextd {

// Loads and commits sessions, and caches their windows so that a warm call reads only what is new. Thread-safe.
class ShortTerm {
 public:
  ShortTerm(Store& store, const TokenCounter& counter, size_t cache_bytes)
      : store_(store), counter_(counter), cache_(cache_bytes) {}

  // Reads the record, or starts one.
  static absl::StatusOr<Session> Open(Transaction& txn, const SessionKey& key, absl::Time now);

  // Fills `session.history`, as it stands after any turn that has been applied.
  absl::Status LoadHistory(Transaction& txn, Session& session);

  // After that, makes every message raw again.
  absl::Status Unfold(Transaction& txn, Session& session) const;
  // After that, fills `session.history.last_call`.
  static absl::Status LoadLastCall(Transaction& txn, Session& session);

  // Stores the session's changes together. False if another writer got there first: open it again. `first` runs
  // before them in their transaction, and says the same with ABORTED.
  using Step = std::function<absl::Status(Transaction&)>;
  absl::StatusOr<bool> Commit(const CallContext& call, Session& session, const Step& first = nullptr);

  // Roughly what committing will add to the store.
  static size_t AddedBytes(const SessionChanges& changes);

  // Keeps a committed session's loaded history for its next call.
  void Cache(Session session);

  absl::Status Redact(const CallContext& call, const SessionKey& key, int64_t sequence, const std::string& replacement);
  // With its branches.
  absl::Status Delete(const CallContext& call, const SessionKey& key);
  // Deletes some of the tenant's sessions that have not changed since `before` or, with no tenant, anyone's transient
  // ones. A session stays for as long as a branch that shares its opening. Returns how many it looked at.
  absl::StatusOr<size_t> DeleteIdle(const CallContext& call, const std::optional<std::string>& tenant,
                                    absl::Time before);
  // Drops the user's cached windows.
  void Forget(const UserKey& key) { cache_.EraseStartingWith(key.Prefix()); }

 private:
  struct Cached {
    int64_t lineage = 0;
    uint64_t stamp = 0;
    int64_t last_sequence = 0;
    History history;
  };

  // Adds the stored messages from `first` to `last` to the window, as the client now has them.
  absl::Status ReadIntoWindow(Transaction& txn, int64_t first, int64_t last, Session& session) const;

  Store& store_;
  const TokenCounter counter_;
  LruCache<const Cached> cache_;
};

}  // namespace contextd
