#include "retrieval/index/vectors.h"

#include "base/status.h"

namespace contextd {

void VectorIndex::Add(int64_t id, const Vector& vector) {
  if (vector.empty() || (!ids_.empty() && vector.size() != vector_bytes_)) return;
  if (!slots_.try_emplace(id, ids_.size()).second) return;
  vector_bytes_ = vector.size();
  data_ += vector;
  ids_.push_back(id);
  waiting_.insert(id);
}

void VectorIndex::Remove(int64_t id) {
  const auto found = slots_.find(id);
  if (found == slots_.end()) return;
  const size_t slot = found->second;
  data_.replace(slot * vector_bytes_, vector_bytes_, data_, data_.size() - vector_bytes_, vector_bytes_);
  data_.resize(data_.size() - vector_bytes_);
  ids_[slot] = ids_.back();
  slots_[ids_.back()] = slot;
  ids_.pop_back();
  slots_.erase(id);
  waiting_.erase(id);
  if (!graph_) return;
  graph_->Remove(id);
  DropGraphIfMostlyRemoved();
}

void VectorIndex::DropGraphIfMostlyRemoved() {
  if (graph_->removed() <= ids_.size()) return;
  graph_.reset();
  waiting_.insert(ids_.begin(), ids_.end());
}

void VectorIndex::Restore(std::unique_ptr<Graph> saved) {
  graph_ = std::move(saved);
  for (const int64_t id : graph_->Ids()) {
    if (!slots_.contains(id)) graph_->Remove(id);
  }
  waiting_.clear();
  for (const int64_t id : ids_) {
    if (!graph_->Contains(id)) waiting_.insert(id);
  }
  DropGraphIfMostlyRemoved();
}

absl::Status VectorIndex::Link(size_t count) {
  for (count = std::min(count, unlinked()); count > 0; --count) {
    if (!graph_) graph_ = std::make_unique<Graph>(vector_bytes_);
    const int64_t id = *waiting_.begin();
    RETURN_IF_ERROR(graph_->Add(id, Vector(At(slots_.at(id)))));
    waiting_.erase(id);
  }
  return absl::OkStatus();
}

std::vector<Scored> VectorIndex::Search(const Vector& query, size_t count, Eligible eligible) const {
  std::vector<Scored> found;
  if (query.empty() || query.size() != vector_bytes_) return found;
  // Looking up those that wait costs several times as much as passing them in a scan.
  if (graph_ && waiting_.size() * 4 < ids_.size()) {
    // hnswlib has no filter, so ask for more. If too few are eligible even then, only a scan can find the rest.
    found = graph_->Search(query, count * 2);
    std::erase_if(found, [&](const Scored& hit) { return !eligible(hit.id); });
  }
  if (found.size() >= count) {
    for (const int64_t id : waiting_) found.push_back({id, Similarity(query, At(slots_.at(id)))});
  } else {
    found.resize(ids_.size());
    for (size_t slot = 0; slot < ids_.size(); ++slot) found[slot] = {ids_[slot], Similarity(query, At(slot))};
  }
  KeepBest(found, count, eligible);
  return found;
}

// The time goes in waiting for memory, so each vector is asked for a little before it is needed.
std::vector<std::optional<float>> VectorIndex::Similarities(const Vector& query, absl::Span<const int64_t> ids) const {
  constexpr size_t kAhead = 8;
  constexpr size_t kCacheLine = 64;
  std::vector<std::optional<float>> cosines(ids.size());
  if (query.size() != vector_bytes_) return cosines;
  std::vector<absl::string_view> vectors(ids.size() + kAhead);
  for (size_t i = 0; i < ids.size(); ++i) {
    if (i + kAhead < ids.size()) slots_.prefetch(ids[i + kAhead]);
    if (const auto found = slots_.find(ids[i]); found != slots_.end()) vectors[i] = At(found->second);
  }
  for (size_t i = 0; i < ids.size(); ++i) {
    for (size_t at = 0; at < vectors[i + kAhead].size(); at += kCacheLine) __builtin_prefetch(&vectors[i + kAhead][at]);
    if (!vectors[i].empty()) cosines[i] = Similarity(query, vectors[i]);
  }
  return cosines;
}

Vector VectorIndex::Find(int64_t id) const {
  const auto found = slots_.find(id);
  return found == slots_.end() ? Vector() : Vector(At(found->second));
}

size_t VectorIndex::bytes() const { return data_.capacity() + (ids_.size() * 48) + (graph_ ? graph_->bytes() : 0); }

}  // namespace contextd
