#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "retrieval/index/graph.h"

namespace contextd {

// Nearest neighbours: an exact scan while small, an hnswlib graph when large. Vectors join the graph only in Link, off
// the request path, and are scanned until then. Const calls may run together; the owner keeps other calls apart.
class VectorIndex {
 public:
  // A graph costs 2.6 MB before its first vector, and a scan of this many takes about as long as a search.
  static constexpr size_t kGraphFrom = 4096;

  explicit VectorIndex(size_t graph_from = kGraphFrom) : graph_from_(graph_from) {}

  // Ignores an empty vector and a known id. All vectors have one size, and a removed id never returns.
  void Add(int64_t id, const Vector& vector);
  void Remove(int64_t id);

  // Puts up to `count` waiting vectors into the graph.
  absl::Status Link(size_t count);
  size_t unlinked() const { return ids_.size() >= graph_from_ ? waiting_.size() : 0; }

  // Null until Link or Restore has made one.
  const Graph* graph() const { return graph_.get(); }
  // Adopts a saved graph of an earlier state of this index, in place of linking its vectors again.
  void Restore(std::unique_ptr<Graph> saved);

  // The `count` nearest eligible items, best first; all of them if there are fewer.
  std::vector<Scored> Search(const Vector& query, size_t count, Eligible eligible) const;
  // To each of `ids`; unset for one that has no vector.
  std::vector<std::optional<float>> Similarities(const Vector& query, absl::Span<const int64_t> ids) const;

  // Empty for an id that has none.
  Vector Find(int64_t id) const;

  size_t size() const { return ids_.size(); }
  size_t vector_bytes() const { return vector_bytes_; }
  size_t bytes() const;

 private:
  absl::string_view At(size_t slot) const { return {&data_[slot * vector_bytes_], vector_bytes_}; }

  void DropGraphIfMostlyRemoved();

  size_t graph_from_;
  size_t vector_bytes_ = 0;
  std::string data_;          // By slot.
  std::vector<int64_t> ids_;  // By slot.
  absl::flat_hash_map<int64_t, size_t> slots_;
  absl::btree_set<int64_t> waiting_;  // Not in the graph.
  std::unique_ptr<Graph> graph_;
};

}  // namespace contextd
