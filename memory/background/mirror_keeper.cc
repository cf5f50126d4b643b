#include "memory/background/mirror_keeper.h"

#include "base/fingerprint.h"
#include "memory/long_term/mirrored.h"
#include "memory/store/tables/documents.h"
#include "memory/store/tables/memories.h"

namespace contextd {
namespace {

// Before there are indexes to keep, larger batches count each term less often.
constexpr int64_t kFirstBatch = 5000;
constexpr int64_t kBatch = 256;
// The most that pgvector indexes.
constexpr size_t kMostDimensions = 4000;

}  // namespace

absl::StatusOr<bool> MirrorKeeper::Advance() {
  if (!store_.shared()) return false;
  std::map<std::string, std::pair<Scope, std::pair<int64_t, int64_t>>> collections;
  RETURN_IF_ERROR(store_.Read(call_, [&](Transaction& txn) -> absl::Status {
    ASSIGN_OR_RETURN(const int64_t pgvector, FindPgvector(txn));
    if (pgvector == 0) return absl::OkStatus();
    for (const auto read : {ReadAllCollections, ReadMirroredCollections}) {
      ASSIGN_OR_RETURN(const std::vector<Scope> found, read(txn));
      for (const Scope& collection : found) {
        ASSIGN_OR_RETURN(const UserRow owner, ReadUser(txn, collection));
        collections[collection.Joined()] = {collection, {owner.generation, owner.revision}};
      }
    }
    return absl::OkStatus();
  }));
  bool any = false;
  for (const auto& [name, state] : collections) {
    if (const auto known = settled_.find(name); known != settled_.end() && known->second == state.second) continue;
    const Scope& collection = state.first;
    bool ours = false;
    bool worked = false;
    RETURN_IF_ERROR(store_.WriteAtLength(call_, [&](Transaction& txn) -> absl::Status {
      ASSIGN_OR_RETURN(ours, LockMirror(txn, collection));
      ASSIGN_OR_RETURN(worked, ours ? Advance(txn, collection) : false);
      return absl::OkStatus();
    }));
    if (ours && !worked) settled_[name] = state.second;
    any |= worked;
  }
  return any;
}

absl::StatusOr<bool> MirrorKeeper::Create(Transaction& txn, const Scope& collection, const std::string& origin) {
  ASSIGN_OR_RETURN(const UserRow owner, ReadUser(txn, collection));
  if (owner.last_memory < from_) return false;
  ASSIGN_OR_RETURN(const std::vector<int64_t> some, ReadMemoryIds(txn, collection, 0, from_));
  if (some.empty() || std::ssize(some) < from_) return false;
  size_t dimensions = 1;
  if (embedder_ != nullptr) {
    ASSIGN_OR_RETURN(const std::vector<Vector> sample, embedder_->ForAll().EmbedAll(call_, {"size"}));
    dimensions = sample.front().size() - sizeof(float);
  }
  if (dimensions > kMostDimensions) return false;
  RETURN_IF_ERROR(CreateMirror(txn, {collection, RandomStamp(), origin}, dimensions));
  return true;
}

absl::StatusOr<bool> MirrorKeeper::Advance(Transaction& txn, const Scope& collection) {
  ASSIGN_OR_RETURN(const std::string origin, MirrorOrigin(txn, collection, IdentityOf(embedder_)));
  ASSIGN_OR_RETURN(std::optional<Mirror> mirror, ReadMirror(txn, collection));
  if (!mirror) return Create(txn, collection, origin);
  ASSIGN_OR_RETURN(const bool exists, HasDocuments(txn, collection));
  if (!exists || mirror->origin != origin) {
    RETURN_IF_ERROR(DropMirror(txn, *mirror));
    return true;
  }
  ASSIGN_OR_RETURN(const UserRow owner, ReadUser(txn, collection));
  const int64_t batch = mirror->ready ? kBatch : kFirstBatch;
  std::vector<MirroredChunk> chunks;
  RETURN_IF_ERROR(ReadUnmirrored(
      txn, *mirror, IdentityOf(embedder_), batch,
      [&](const storage::Memory& chunk, Vector vector) { chunks.push_back(Mirrored(chunk, std::move(vector))); }));
  if (!chunks.empty()) RETURN_IF_ERROR(AddToMirror(txn, *mirror, chunks));
  const bool caught_up = std::ssize(chunks) < batch;
  const bool prunes = caught_up && owner.last_deletion > mirror->pruned;
  const bool indexes = caught_up && !mirror->ready;
  if (chunks.empty() && !prunes && !indexes) return false;
  if (prunes) {
    RETURN_IF_ERROR(PruneMirror(txn, *mirror));
    mirror->pruned = owner.last_deletion;
  }
  if (indexes) RETURN_IF_ERROR(IndexMirror(txn, *mirror));
  mirror->ready |= indexes;
  RETURN_IF_ERROR(WriteMirror(txn, *mirror));
  return true;
}

}  // namespace contextd
