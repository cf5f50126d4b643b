#include "memory/long_term/corrections.h"

#include <algorithm>

#include "retrieval/text/cues.h"

namespace contextd {
namespace {

constexpr size_t kMostCorrections = 2;
// The share of a statement's words, by rarity, that a correction repeats. Less will do with a second sign of one.
constexpr float kSameSubject = 0.5F;
constexpr float kWithSecondSign = 0.3F;
// The person's next message comes after the reply.
constexpr int64_t kNextMessage = 2;

// What a later statement has of an earlier one's terms.
struct Overlap {
  float coverage = 0;
  int shared = 0;
};

// How well `later` does as a correction of `memory`, which has `terms` terms. 0 if it is none.
float Corrects(const storage::Memory& later, const storage::Memory& memory, Overlap overlap, size_t terms) {
  if (std::pair(later.time(), later.id()) <= std::pair(memory.time(), memory.id())) return 0;
  const bool follows = later.sequence() <= memory.sequence() + kNextMessage && later.source() == memory.source();
  const bool overlaps = overlap.shared > (follows || terms <= 2 ? 0 : 1) && overlap.coverage >= kWithSecondSign / 2;
  if (!(follows || overlaps) || (memory.speaker() != "assistant" && later.speaker() != memory.speaker())) return 0;
  const bool takes_back = HasCue(later.text(), Cue::kTakesBack);
  if (follows && takes_back) return 1;
  const bool second_sign = takes_back || HasCue(later.text(), Cue::kNegation) ||
                           (HasCue(later.text(), Cue::kFigure) && HasCue(memory.text(), Cue::kFigure));
  const float least = (second_sign ? kWithSecondSign : kSameSubject) / (follows ? 2 : 1);
  return overlaps && overlap.coverage >= least ? overlap.coverage : 0;
}

}  // namespace

Corrections::Corrections(std::vector<MemoryPtr> amending, const KeywordIndex& keywords)
    : amending_(std::move(amending)), keywords_(keywords) {
  std::vector<int64_t> ids(amending_.size());
  std::ranges::transform(amending_, ids.begin(), &storage::Memory::id);
  selection_ = keywords.Select(ids);
}

std::vector<MemoryPtr> Corrections::Of(const storage::Memory& memory, Eligible eligible) const {
  if (amending_.empty() || memory.kind() != storage::MEMORY_KIND_TURN) return {};
  const std::vector<WeightedTerm> terms = Question{memory.text()}.Terms();
  std::vector<Overlap> overlaps(amending_.size());
  keywords_.ForEachMatch(terms, selection_, [&](size_t item, size_t, KeywordIndex::Match match) {
    overlaps[item].coverage += match.coverage;
    ++overlaps[item].shared;
  });
  std::vector<Recalled> found;
  for (size_t i = 0; i < amending_.size(); ++i) {
    const float score = Corrects(*amending_[i], memory, overlaps[i], terms.size());
    if (score > 0 && eligible(amending_[i]->id())) found.push_back({{amending_[i]->id(), score}, amending_[i]});
  }
  KeepBest(found, kMostCorrections);
  std::vector<MemoryPtr> corrections(found.size());
  std::ranges::transform(found, corrections.begin(), &Recalled::memory);
  return corrections;
}

}  // namespace contextd
