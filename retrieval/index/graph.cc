#include "retrieval/index/graph.h"

#include <hnswlib/hnswlib.h>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "absl/types/span.h"
#include "base/fingerprint.h"
#include "base/status.h"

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

// hnswlib trusts what it loads. The seed also rejects a graph of other vectors, or in another layout.
std::string Checksum(absl::string_view bytes, size_t vector_bytes) {
  return absl::StrFormat("%016x", Fingerprint(bytes, Fingerprint("hnswlib 0.6", vector_bytes)));
}
constexpr size_t kChecksumBytes = 16;

}  // namespace

struct Graph::Parts {
  explicit Parts(size_t vector_bytes) : space(vector_bytes), graph(&space, kFirstCapacity, kLinks, kBuildBreadth) {
    graph.setEf(kSearchBreadth);
  }

  // Loading resets the breadth, and counts removed nodes on top of a value that it never set.
  Parts(size_t vector_bytes, const std::string& path) : space(vector_bytes), graph(&space, path) {
    graph.setEf(kSearchBreadth);
    graph.num_deleted_ = 0;
    for (size_t node = 0; node < graph.cur_element_count; ++node) {
      graph.num_deleted_ += graph.isMarkedDeleted(node);
      PadLinks(node);
    }
  }

  // To prefetch, hnswlib reads one link past the end of a full list.
  void PadLinks(size_t node) {
    if (graph.element_levels_[node] == 0) return;
    const size_t bytes = (graph.size_links_per_element_ * graph.element_levels_[node]) + sizeof(hnswlib::tableint);
    void* padded = std::realloc(graph.linkLists_[node], bytes);
    if (padded == nullptr) throw std::bad_alloc();
    graph.linkLists_[node] = static_cast<char*>(padded);
  }

  // Searches still pass through a deleted node, so it takes the vector of its nearest live neighbour. A deleted vector
  // is then in no saved graph.
  void Borrow(hnswlib::tableint node) {
    if (!graph.isMarkedDeleted(node)) return;
    char* own = graph.getDataByInternalId(node);
    hnswlib::linklistsizeint* links = graph.get_linklist0(node);
    std::optional<std::pair<float, hnswlib::tableint>> nearest;
    for (const hnswlib::tableint other : absl::MakeSpan(links + 1, graph.getListCount(links))) {
      if (graph.isMarkedDeleted(other)) continue;
      const std::pair found(graph.fstdistfunc_(own, graph.getDataByInternalId(other), graph.dist_func_param_), other);
      nearest = std::min(nearest.value_or(found), found);
    }
    if (!nearest) {
      std::memset(own, 0, graph.data_size_);
      return;
    }
    std::memcpy(own, graph.getDataByInternalId(nearest->second), graph.data_size_);
    borrowers[nearest->second].push_back(node);
  }

  CosineSpace space;
  hnswlib::HierarchicalNSW<float> graph;
  absl::flat_hash_map<hnswlib::tableint, std::vector<hnswlib::tableint>> borrowers;
};

Graph::Graph(size_t vector_bytes) : parts_(std::make_unique<Parts>(vector_bytes)) {}
Graph::Graph(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
Graph::~Graph() = default;

absl::Status Graph::Save(MemoryFile& file) const {
  parts_->graph.saveIndex(file.path());
  ASSIGN_OR_RETURN(const absl::string_view bytes, file.View());
  return file.Append(Checksum(bytes, parts_->space.get_data_size()));
}

absl::StatusOr<std::unique_ptr<Graph>> Graph::Load(MemoryFile& file, size_t vector_bytes) {
  ASSIGN_OR_RETURN(const absl::string_view saved, file.View());
  const absl::string_view bytes = saved.substr(0, saved.size() - std::min(saved.size(), kChecksumBytes));
  if (saved.substr(bytes.size()) != Checksum(bytes, vector_bytes)) return absl::DataLossError("its checksum is wrong");
  RETURN_IF_ERROR(file.Truncate(bytes.size()));
  try {
    auto parts = std::make_unique<Parts>(vector_bytes, file.path());
    for (hnswlib::tableint node = 0; node < parts->graph.cur_element_count; ++node) parts->Borrow(node);
    return std::unique_ptr<Graph>(new Graph(std::move(parts)));
  } catch (const std::exception& error) {
    return absl::DataLossError(error.what());
  }
}

std::vector<int64_t> Graph::Ids() const {
  std::vector<int64_t> ids;
  ids.reserve(parts_->graph.label_lookup_.size());
  for (const auto& [id, node] : parts_->graph.label_lookup_) ids.push_back(static_cast<int64_t>(id));
  return ids;
}

absl::Status Graph::Add(int64_t id, const Vector& vector) {
  auto& graph = parts_->graph;
  try {
    if (graph.cur_element_count == graph.max_elements_) graph.resizeIndex(graph.max_elements_ * 3 / 2);
    graph.addPoint(vector.data(), id);
    parts_->PadLinks(graph.label_lookup_.at(id));
  } catch (const std::exception& error) {
    return absl::ResourceExhaustedError(error.what());
  }
  return absl::OkStatus();
}

void Graph::Remove(int64_t id) {
  if (!Contains(id)) return;
  auto& graph = parts_->graph;
  graph.markDelete(id);
  const hnswlib::tableint node = graph.label_lookup_.at(id);
  parts_->Borrow(node);
  if (const auto lent = parts_->borrowers.extract(node)) {
    for (const hnswlib::tableint other : lent.mapped()) parts_->Borrow(other);
  }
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
  constexpr size_t kLocks = 65'536;     // However few nodes there are.
  const auto& graph = parts_->graph;
  return (kLocks * sizeof(std::mutex)) + (graph.max_elements_ * (graph.size_data_per_element_ + kBookkeeping));
}

}  // namespace contextd
