#include "memory/memory_index.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "retrieval/base/fingerprint.h"

namespace contextd {
namespace {

constexpr size_t kCandidates = 100;
constexpr size_t kBytesPerMemory = 300;
constexpr float kNeighbourShare = 0.4F;

}  // namespace

std::string SearchText(const storage::Memory& memory) { return memory.text(); }

MemoryIndex::Position MemoryIndex::PositionOf(const storage::Memory& memory) {
  return {Fingerprint(memory.source(), memory.kind()), memory.id()};
}

void MemoryIndex::Add(storage::Memory memory, const Vector& vector) {
  const int64_t id = memory.id();
  index_.vectors.Add(id, vector);
  if (memories_.contains(id)) return;
  index_.keywords.Add(id, Terms(SearchText(memory)));
  text_bytes_ += kBytesPerMemory + memory.text().size();
  const MemoryPtr shared = std::make_shared<storage::Memory>(std::move(memory));
  memories_[id] = order_[PositionOf(*shared)] = shared;
}

void MemoryIndex::KeepOnly(const std::vector<int64_t>& ids) {
  const absl::flat_hash_set<int64_t> kept(ids.begin(), ids.end());
  absl::erase_if(memories_, [&](const auto& entry) {
    const auto& [id, memory] = entry;
    if (kept.contains(id)) return false;
    index_.keywords.Remove(id, Terms(SearchText(*memory)));
    index_.vectors.Remove(id);
    text_bytes_ -= kBytesPerMemory + memory->text().size();
    order_.erase(PositionOf(*memory));
    return true;
  });
}

bool MemoryIndex::Any(const MemoryFilter& accepts) const {
  return std::ranges::any_of(memories_, [&](const auto& entry) { return accepts(*entry.second); });
}

std::vector<Recalled> MemoryIndex::Search(const MemoryQuery& query, Vector vector) const {
  const std::vector<Hit> hits = index_.Search({Terms(query.text), std::move(vector)}, kCandidates,
                                              [&](int64_t id) { return query.accepts(*memories_.at(id)); });
  absl::flat_hash_map<int64_t, Recalled> found;
  for (const Hit& hit : hits) found[hit.id] = {hit, memories_.at(hit.id)};
  for (const Hit& hit : hits) {
    const auto here = order_.find(PositionOf(*memories_.at(hit.id)));
    const auto share = [&](auto neighbour) {
      if (neighbour->first.first != here->first.first || !query.accepts(*neighbour->second)) return;
      const int64_t id = neighbour->second->id();
      found.try_emplace(id, Recalled{{.id = id}, neighbour->second}).first->second.score += kNeighbourShare * hit.score;
    };
    if (here != order_.begin()) share(std::prev(here));
    if (std::next(here) != order_.end()) share(std::next(here));
  }
  std::vector<Recalled> ranked;
  for (auto& [id, recalled] : found) ranked.push_back(std::move(recalled));
  KeepBest(ranked, ranked.size());
  return ranked;
}

}  // namespace contextd
