#include "memory/long_term/statements.h"

#include <numeric>

#include "retrieval/meaning/reading.h"
#include "retrieval/text/cues.h"
#include "retrieval/text/sentences.h"

namespace contextd {
namespace {

// Only the newest are looked at.
constexpr size_t kMostOwn = 4096;
constexpr size_t kMostLasting = 256;
constexpr size_t kNearest = 3;
constexpr size_t kFromSphere = 2;
// The least Recalled::margin of a statement, and of one for a request that is for the person themselves.
constexpr float kNear = 0.3F;
constexpr float kNearForThemselves = 0.05F;
constexpr float kSameSphere = 0.45F;

}  // namespace

void Statements::Add(const MemoryPtr& memory) {
  const bool stated = memory->kind() == storage::MEMORY_KIND_FACT || memory->kind() == storage::MEMORY_KIND_PROFILE;
  if (stated) own_[memory->id()] = true;
  if (!IsPersons(*memory)) return;
  for (const absl::string_view sentence : Sentences(memory->text())) {
    const Reading reading(sentence);
    const bool lasting = !reading.Is(Sense::kQuestion) && (reading.Is(Sense::kLasting) || reading.Is(Sense::kRule));
    if (lasting || (!reading.Asks() && HasCue(sentence, Cue::kFirstPerson))) own_[memory->id()] |= lasting;
  }
}

void Statements::Remove(int64_t id) { own_.erase(id); }

std::vector<int64_t> Statements::Bearing(absl::string_view request, const Query& query, const HybridIndex& index,
                                         const Landmarks* landmarks, float usual, Eligible eligible) const {
  if (query.vector.empty()) return {};
  const Reading reading = Reading::OfMessage(request);
  const bool for_themselves = HasCue(request, Cue::kFirstPerson) || reading.Is(Sense::kRequest);
  const float least = usual + ((for_themselves ? kNearForThemselves : kNear) * (1 - usual));
  const std::vector<float> wanted =
      landmarks != nullptr && for_themselves ? landmarks->Profile(query.vector) : std::vector<float>();
  std::vector<Scored> near;
  std::vector<Scored> in_sphere;
  std::vector<int64_t> newest;
  for (auto each = own_.begin(); each != own_.end() && newest.size() < kMostOwn; ++each) newest.push_back(each->first);
  size_t profiled = 0;
  auto statement = own_.begin();
  for (const std::optional<float> cosine : index.vectors.Similarities(query.vector, newest)) {
    const auto [id, lasting] = *statement++;
    if (!cosine) continue;
    if (*cosine >= least) near.push_back({id, *cosine});
    if (!lasting || wanted.empty() || ++profiled > kMostLasting) continue;
    const std::vector<float> profile = landmarks->Profile(index.vectors.Find(id));
    const float likeness = std::inner_product(wanted.begin(), wanted.end(), profile.begin(), 0.0F);
    if (likeness >= kSameSphere) in_sphere.push_back({id, likeness + *cosine});
  }
  KeepBest(near, kNearest, eligible);
  KeepBest(in_sphere, kFromSphere, eligible);
  std::vector<int64_t> ids;
  for (const std::vector<Scored>* found : {&near, &in_sphere}) {
    for (const Scored& each : *found) {
      if (std::ranges::count(ids, each.id) == 0) ids.push_back(each.id);
    }
  }
  return ids;
}

}  // namespace contextd
