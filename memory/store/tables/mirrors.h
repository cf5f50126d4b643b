#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "contextd/storage/memory.pb.h"
#include "memory/keys.h"
#include "memory/store/store.h"
#include "retrieval/index/vector.h"

// A mirror is a collection's index inside PostgreSQL, with pgvector: a table of its chunks' vectors and terms, and one
// of how many chunks hold each term. It is derived from the rows of memories.h, and can be made again at any time.
namespace contextd {

struct Mirror {
  Scope collection;
  // It names the tables.
  int64_t stamp = 0;
  // What its contents were made by. See MirrorOrigin.
  std::string origin;
  // The last row that it has, in the order of their changes.
  int64_t revision = 0;
  int64_t id = 0;
  // It has lost what was deleted up to this revision.
  int64_t pruned = 0;
  // Its indexes have been built.
  bool ready = false;
};

// A word, or a label that a filter may ask for.
using MirrorTerm = int32_t;

struct MirroredChunk {
  int64_t id = 0;
  // With their repeats.
  std::vector<MirrorTerm> terms;
  // For writing. It may be empty.
  Vector vector;
  // As found.
  std::optional<float> cosine;
};

// It changes if pgvector is installed anew. 0: it is not there, or is older than 0.8.
absl::StatusOr<int64_t> FindPgvector(Transaction& txn);

absl::StatusOr<std::optional<Mirror>> ReadMirror(Transaction& txn, const Scope& collection);
absl::StatusOr<std::vector<Scope>> ReadMirroredCollections(Transaction& txn);
// False if another transaction is changing it.
absl::StatusOr<bool> LockMirror(Transaction& txn, const Scope& collection);
absl::Status CreateMirror(Transaction& txn, const Mirror& mirror, size_t dimensions);
absl::Status WriteMirror(Transaction& txn, const Mirror& mirror);
absl::Status IndexMirror(Transaction& txn, const Mirror& mirror);
absl::Status DropMirror(Transaction& txn, const Mirror& mirror);

// Gives the next `limit` chunks that have changed, and moves `mirror` past them. A vector comes only from `embedder`.
absl::Status ReadUnmirrored(Transaction& txn, Mirror& mirror, absl::string_view embedder, int64_t limit,
                            absl::FunctionRef<void(const storage::Memory&, Vector)> each);
// One that it has already only gets its vector.
absl::Status AddToMirror(Transaction& txn, const Mirror& mirror, absl::Span<const MirroredChunk> chunks);
absl::Status PruneMirror(Transaction& txn, const Mirror& mirror);

absl::StatusOr<std::map<MirrorTerm, int64_t>> CountHolders(Transaction& txn, const Mirror& mirror,
                                                           const std::vector<MirrorTerm>& terms);

struct MirrorSearch {
  // A chunk must hold all of the first, and one of the second.
  std::vector<MirrorTerm> labels;
  std::vector<MirrorTerm> audiences;
  // So few do that each can be looked at.
  bool narrow = false;
  // It finds the nearest to this, some that hold one of the rare terms, and some that hold all of the joint ones.
  Vector vector;
  std::vector<MirrorTerm> rare;
  std::vector<MirrorTerm> joint;
  int64_t nearest = 0;
  int64_t most_rare = 0;
  int64_t most_joint = 0;
};

absl::StatusOr<std::vector<MirroredChunk>> SearchMirror(Transaction& txn, const Mirror& mirror,
                                                        const MirrorSearch& search);

}  // namespace contextd
