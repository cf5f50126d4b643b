#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/btree_map.h"
#include "contextd/storage/memory.pb.h"
#include "memory/keys.h"
#include "retrieval/index/fusion.h"

namespace contextd {

using MemoryPtr = std::shared_ptr<const storage::Memory>;
using MemoryFilter = std::function<bool(const storage::Memory&)>;

struct MemoryQuery {
  std::string text;
  MemoryFilter accepts = [](const storage::Memory&) { return true; };
};

struct Recalled : Hit {
  MemoryPtr memory;
};

// One scope's memories, searchable. Const calls may run together; the owner keeps other calls apart.
class MemoryIndex {
 public:
  // New ids must rise. Adding a known id only gives it its vector.
  void Add(storage::Memory memory, const Vector& vector);
  void KeepOnly(const std::vector<int64_t>& ids);

  bool empty() const { return memories_.empty(); }
  bool Any(const MemoryFilter& accepts) const;

  // Best first. A turn beside a hit shares its score, since an answer rarely repeats the words of its question.
  std::vector<Recalled> Search(const MemoryQuery& query, Vector vector) const;

  VectorIndex& vectors() { return index_.vectors; }
  size_t bytes() const { return index_.bytes() + text_bytes_; }

 private:
  // In the order they were said, session by session.
  using Position = std::pair<uint64_t, int64_t>;
  static Position PositionOf(const storage::Memory& memory);

  HybridIndex index_;
  absl::flat_hash_map<int64_t, MemoryPtr> memories_;
  absl::btree_map<Position, MemoryPtr> order_;
  size_t text_bytes_ = 0;
};

// The text that stands for a memory in searches.
std::string SearchText(const storage::Memory& memory);

}  // namespace contextd
