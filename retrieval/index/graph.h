#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "base/memory_file.h"
#include "retrieval/index/hit.h"
#include "retrieval/index/vector.h"

namespace contextd {

// The one adapter over hnswlib. Const calls may run together; the owner keeps other calls apart.
class Graph {
 public:
  explicit Graph(size_t vector_bytes);
  ~Graph();

  // Writes the graph, with a checksum.
  absl::Status Save(MemoryFile& file) const;
  // DATA_LOSS if it is damaged. It takes the checksum off the file.
  static absl::StatusOr<std::unique_ptr<Graph>> Load(MemoryFile& file, size_t vector_bytes);

  // An id is added once and never again after its removal: hnswlib cannot safely reuse a slot.
  absl::Status Add(int64_t id, const Vector& vector);
  void Remove(int64_t id);
  bool Contains(int64_t id) const;
  // Removed ones included, in no order.
  std::vector<int64_t> Ids() const;

  // About the `count` nearest, in no order.
  std::vector<Scored> Search(const Vector& query, size_t count) const;

  // Removed vectors keep their memory and slow searches, so the owner starts a new graph when they are many.
  size_t removed() const;
  size_t bytes() const;

 private:
  struct Parts;
  explicit Graph(std::unique_ptr<Parts> parts);

  std::unique_ptr<Parts> parts_;
};

}  // namespace contextd
