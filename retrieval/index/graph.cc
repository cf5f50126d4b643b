#include "retrieval/index/graph.h"

#include <hnswlib/hnswlib.h>

namespace contextd {
namespace {

constexpr size_t kFirstCapacity = 16;
constexpr size_t kLinks = 16;
constexpr size_t kBuildBreadth = 100;
constexpr size_t kSearchBreadth = 128;

class CosineSpace : public hnswlib::SpaceInterface<float> {
 public:
  explicit CosineSpace(size_t bytes) : bytes_(bytes) {}

  size_t get_data_size() override { return bytes_; }
  void* get_dist_func_param() override { return &bytes_; }
  hnswlib::DISTFUNC<float> get_dist_func() override {
    return [](const void* a, const void* b, const void* bytes) {
      const size_t size = *static_cast<const size_t*>(bytes);
      return 1 - Similarity({static_cast<const char*>(a), size}, {static_cast<const char*>(b), size});
    };
  }

 private:
  size_t bytes_;
};

}  // namespace

struct Graph::Parts {
  explicit Parts(size_t vector_bytes) : space(vector_bytes), graph(&space, kFirstCapacity, kLinks, kBuildBreadth) {
    graph.setEf(kSearchBreadth);
  }

  CosineSpace space;
  hnswlib::HierarchicalNSW<float> graph;
};

Graph::Graph(size_t vector_bytes) : parts_(std::make_unique<Parts>(vector_bytes)) {}
Graph::~Graph() = default;

absl::Status Graph::Add(int64_t id, const Vector& vector) {
  auto& graph = parts_->graph;
  try {
    if (graph.cur_element_count == graph.max_elements_) graph.resizeIndex(graph.max_elements_ * 3 / 2);
    graph.addPoint(vector.data(), id);
  } catch (const std::exception& error) {
    return absl::ResourceExhaustedError(error.what());
  }
  return absl::OkStatus();
}

void Graph::Remove(int64_t id) {
  if (Contains(id)) parts_->graph.markDelete(id);
}

bool Graph::Contains(int64_t id) const {
  const auto found = parts_->graph.label_lookup_.find(id);
  return found != parts_->graph.label_lookup_.end() && !parts_->graph.isMarkedDeleted(found->second);
}

std::vector<Scored> Graph::Search(const Vector& query, size_t count) const {
  std::vector<Scored> nearest;
  for (auto found = parts_->graph.searchKnn(query.data(), count); !found.empty(); found.pop()) {
    nearest.push_back({static_cast<int64_t>(found.top().second), 1 - found.top().first});
  }
  return nearest;
}

size_t Graph::removed() const { return parts_->graph.num_deleted_; }

size_t Graph::bytes() const {
  constexpr size_t kBookkeeping = 100;  // A mutex, a label entry and a level for each node.
  const auto& graph = parts_->graph;
  return (graph.link_list_update_locks_.size() * sizeof(std::mutex)) +
         (graph.max_elements_ * (graph.size_data_per_element_ + kBookkeeping));
}

}  // namespace contextd
