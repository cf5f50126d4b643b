#include "memory/long_term/corrections.h"

#include <algorithm>

#include "base/fingerprint.h"
#include "retrieval/meaning/reading.h"
#include "retrieval/text/cues.h"
#include "retrieval/text/sentences.h"

namespace contextd {
namespace {

constexpr size_t kMostCorrections = 2;
// The share of a statement's words, by rarity, that a correction repeats. Less will do with a second sign of one.
constexpr float kSameSubject = 0.5F;
constexpr float kWithSecondSign = 0.3F;
// The person's next message comes after the reply.
constexpr int64_t kNextMessage = 2;
// Of the corrections that hold a word, so many of the newest count. A word that more hold says little.
constexpr size_t kMostHolders = 64;

// Its first sentence that changes something.
std::optional<Reading> CorrectionIn(const storage::Memory& turn) {
  if (turn.speaker() == "assistant") return std::nullopt;
  for (const absl::string_view sentence : Sentences(turn.text())) {
    const Reading reading(sentence);
    if (reading.Is(Sense::kQuestion)) continue;
    if (reading.Is(Sense::kChange) || (reading.MayChange() && !reading.Is(Sense::kRequest))) return reading;
  }
  return std::nullopt;
}

}  // namespace

size_t Corrections::Turn::bytes() const {
  constexpr size_t kPerHolder = 40;
  return (2 * sizeof(Turn)) + (terms.size() * (sizeof(Term) + (amending ? kPerHolder : 0)));
}

Corrections::Place Corrections::PlaceOf(const storage::Memory& turn) {
  return {Fingerprint(turn.source()), turn.sequence(), turn.id()};
}

void Corrections::Add(const MemoryPtr& turn, std::vector<Term> terms) {
  Turn& added = turns_[turn->id()];
  added.terms = Distinct(std::move(terms));
  added.terms.shrink_to_fit();
  added.has_figure = HasCue(turn->text(), Cue::kFigure);
  if (const std::optional<Reading> correction = CorrectionIn(*turn)) {
    added.amending = turn;
    added.takes_back = correction->TakesBack();
    added.negates = HasCue(turn->text(), Cue::kNegation);
    for (const Term term : added.terms) holders_[term].push_back(turn->id());
    places_.insert(PlaceOf(*turn));
  }
  bytes_ += added.bytes();
}

void Corrections::Remove(const storage::Memory& memory) {
  const auto entry = turns_.extract(memory.id());
  if (entry.empty()) return;
  bytes_ -= entry.mapped().bytes();
  if (places_.erase(PlaceOf(memory)) == 0) return;
  for (const Term term : entry.mapped().terms) {
    std::vector<int64_t>& ids = holders_.at(term);
    ids.erase(std::ranges::lower_bound(ids, memory.id()));
    if (ids.empty()) holders_.erase(term);
  }
}

float Corrections::Corrects(const Turn& later, const storage::Memory& memory, const Turn& earlier, Overlap overlap) {
  const storage::Memory& said = *later.amending;
  if (std::pair(said.time(), said.id()) <= std::pair(memory.time(), memory.id())) return 0;
  if (memory.speaker() != "assistant" && said.speaker() != memory.speaker()) return 0;
  if (overlap.follows && later.takes_back) return 1;
  const bool second_sign = later.takes_back || later.negates || (later.has_figure && earlier.has_figure);
  const float least = (second_sign ? kWithSecondSign : kSameSubject) / (overlap.follows ? 2 : 1);
  const int fewest = overlap.follows || earlier.terms.size() <= 2 ? 1 : 2;
  return overlap.shared >= fewest && overlap.coverage >= least ? overlap.coverage : 0;
}

std::vector<MemoryPtr> Corrections::Of(const storage::Memory& memory, const KeywordIndex& keywords,
                                       Eligible eligible) const {
  const auto turn = turns_.find(memory.id());
  if (turn == turns_.end() || places_.empty()) return {};
  const std::vector<Term>& terms = turn->second.terms;
  const std::vector<float> shares = keywords.Shares(terms);
  std::vector<absl::Span<const int64_t>> lists(terms.size());
  size_t held = 0;
  for (size_t i = 0; i < terms.size(); ++i) {
    if (const auto holders = holders_.find(terms[i]); holders != holders_.end()) lists[i] = holders->second;
    lists[i] = lists[i].last(std::min(lists[i].size(), kMostHolders));
    held += lists[i].size();
  }
  absl::flat_hash_map<int64_t, Overlap> overlaps;
  overlaps.reserve(held);
  for (size_t i = 0; i < terms.size(); ++i) {
    for (const int64_t id : lists[i]) {
      Overlap& overlap = overlaps[id];
      overlap.coverage += shares[i];
      ++overlap.shared;
    }
  }
  const auto [session, sequence, id] = PlaceOf(memory);
  const Place beyond{session, sequence + kNextMessage + 1, 0};
  for (auto next = places_.upper_bound({session, sequence, id}); next != places_.end() && *next < beyond; ++next)
    overlaps[std::get<2>(*next)].follows = true;

  std::vector<Scored> found;
  for (const auto& [later, overlap] : overlaps) {
    if (!overlap.follows && overlap.coverage < kWithSecondSign) continue;
    if (const float score = Corrects(turns_.at(later), memory, turn->second, overlap); score > 0)
      found.push_back({later, score});
  }
  KeepBest(found, kMostCorrections, eligible);
  std::vector<MemoryPtr> corrections(found.size());
  std::ranges::transform(found, corrections.begin(), [&](const Scored& each) { return turns_.at(each.id).amending; });
  return corrections;
}

}  // namespace contextd
