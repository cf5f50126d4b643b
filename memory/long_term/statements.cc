#include "memory/long_term/statements.h"

#include <numeric>

#include "memory/summary/quote/telling.h"
#include "retrieval/text/cues.h"
#include "retrieval/text/sentences.h"

namespace contextd {
namespace {

// Only the newest are looked at.
constexpr size_t kMostOwn = 4096;
constexpr size_t kMostLasting = 256;
constexpr size_t kMostAmending = 256;
constexpr size_t kNearest = 3;
constexpr size_t kFromSphere = 2;
constexpr size_t kMostCorrections = 2;
// The least Recalled::margin of a statement, and of one for a request that is for the person themselves.
constexpr float kNear = 0.3F;
constexpr float kNearForThemselves = 0.05F;
constexpr float kSameSphere = 0.45F;
// The share of a statement's words, by rarity, that a correction repeats. Less will do with a second sign of one.
constexpr float kSameSubject = 0.5F;
constexpr float kWithSecondSign = 0.3F;
// The person's next message comes after the reply.
constexpr int64_t kNextMessage = 2;

}  // namespace

void Statements::Add(const MemoryPtr& memory) {
  const bool stated = memory->kind() == storage::MEMORY_KIND_FACT || memory->kind() == storage::MEMORY_KIND_PROFILE;
  if (stated) own_[memory->id()] = true;
  if (memory->kind() != storage::MEMORY_KIND_TURN || memory->speaker() == "assistant") return;
  for (const absl::string_view sentence : Sentences(memory->text())) {
    if (HasCue(sentence, Cue::kQuestion)) continue;
    if (HasCue(sentence, Cue::kAmends) || HasCue(sentence, Cue::kTakesBack)) amending_[memory->id()] = memory;
    const bool lasting = HasCue(sentence, Cue::kOfOneself) || IsStandingInstruction(sentence);
    if (lasting || (HasCue(sentence, Cue::kPersonal) && !HasCue(sentence, Cue::kRequest)))
      own_[memory->id()] |= lasting;
  }
}

void Statements::Remove(int64_t id) {
  own_.erase(id);
  amending_.erase(id);
}

std::vector<int64_t> Statements::Bearing(absl::string_view request, const Query& query, const HybridIndex& index,
                                         const Landmarks* landmarks, float usual, Eligible eligible) const {
  if (query.vector.empty()) return {};
  const bool for_themselves = HasCue(request, Cue::kPersonal) || HasCue(request, Cue::kRequest);
  const float least = usual + ((for_themselves ? kNearForThemselves : kNear) * (1 - usual));
  const std::vector<float> wanted =
      landmarks != nullptr && for_themselves ? landmarks->Profile(query.vector) : std::vector<float>();
  std::vector<Scored> near;
  std::vector<Scored> in_sphere;
  size_t seen = 0;
  size_t profiled = 0;
  for (const auto& [id, lasting] : own_) {
    if (++seen > kMostOwn) break;
    const std::optional<float> cosine = index.vectors.SimilarityTo(query.vector, id);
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

std::vector<MemoryPtr> Statements::CorrectionsOf(const storage::Memory& memory, const KeywordIndex& keywords,
                                                 Eligible eligible) const {
  std::vector<int64_t> ids;
  size_t seen = 0;
  for (const auto& [id, later] : amending_) {
    if (++seen > kMostAmending) break;
    const bool by_same = memory.speaker() == "assistant" || later->speaker() == memory.speaker();
    if (by_same && std::pair(later->time(), id) > std::pair(memory.time(), memory.id())) ids.push_back(id);
  }
  if (ids.empty() || memory.kind() != storage::MEMORY_KIND_TURN) return {};
  const std::vector<WeightedTerm> terms = Question{memory.text()}.Terms();
  const std::vector<KeywordIndex::Match> parts = keywords.Explain(terms, ids);
  std::vector<Scored> found;
  for (size_t i = 0; i < ids.size(); ++i) {
    const storage::Memory& later = *amending_.at(ids[i]);
    float coverage = 0;
    int shared = 0;
    for (const KeywordIndex::Match& part : absl::MakeSpan(parts).subspan(i * terms.size(), terms.size())) {
      coverage += part.coverage;
      shared += part.coverage > 0 ? 1 : 0;
    }
    const bool follows = later.source() == memory.source() && later.sequence() <= memory.sequence() + kNextMessage;
    if (follows && HasCue(later.text(), Cue::kTakesBack)) {
      found.push_back({ids[i], 1});
    } else if (shared > (follows || terms.size() <= 2 ? 0 : 1) && coverage >= kWithSecondSign / 2) {
      const bool second_sign = HasCue(later.text(), Cue::kTakesBack) || HasCue(later.text(), Cue::kNegation) ||
                               (HasCue(later.text(), Cue::kFigure) && HasCue(memory.text(), Cue::kFigure));
      const float least = (second_sign ? kWithSecondSign : kSameSubject) / (follows ? 2 : 1);
      if (coverage >= least) found.push_back({ids[i], coverage});
    }
  }
  KeepBest(found, kMostCorrections, eligible);
  std::vector<MemoryPtr> corrections(found.size());
  std::ranges::transform(found, corrections.begin(), [&](const Scored& each) { return amending_.at(each.id); });
  return corrections;
}

}  // namespace contextd
