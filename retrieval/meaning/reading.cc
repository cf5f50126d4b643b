#include "retrieval/meaning/reading.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/fingerprint.h"
#include "retrieval/meaning/features.h"
#include "retrieval/text/cues.h"
#include "retrieval/text/sentences.h"

namespace contextd {
namespace {

// The file has tenths.
constexpr float kUnit = 0.1F;
// Nobody greets at greater length.
constexpr size_t kLongestSmallTalk = 400;
constexpr size_t kUsualFeatures = 200;

// After those of the senses comes a mark on each word that the tables' small talk has.
using Weights = std::array<int16_t, kSenseNames.size() + 1>;
// By the fingerprint of a feature.
using Model = absl::flat_hash_map<uint64_t, Weights>;

// A row is a feature, a tab, and its weights, each after a letter for its sense: "a" is the first. The bias has no
// name.
Model Load() {
  static constexpr char kFile[] =  // NOLINT(modernize-avoid-c-arrays)
#include "retrieval/meaning/weights.tsv.inc"
      ;
  Model model;
  for (const absl::string_view row : Lines({kFile, sizeof(kFile) - 1})) {
    const std::pair<absl::string_view, absl::string_view> cells = absl::StrSplit(row, '\t');
    Weights& weights = model[Fingerprint(cells.first)];
    for (const absl::string_view each : absl::StrSplit(cells.second, ' ')) {
      if (int weight = 0; absl::SimpleAtoi(each.substr(1), &weight))
        weights.at(each[0] - 'a') = static_cast<int16_t>(weight);
    }
  }
  return model;
}

}  // namespace

// Logistic regression. The sum is scaled by the number of features, so words that it does not know weaken the others.
Reading::Reading(absl::string_view sentence) : interjects_(HasCue(sentence, Cue::kInterjection)) {
  static const Model* const kModel = new Model(Load());
  absl::flat_hash_set<uint64_t> features(kUsualFeatures);
  std::array<int, kSenseNames.size()> sums = {};
  bool has_subject = false;
  ForEachFeature(sentence, [&](absl::string_view feature) {
    const auto [fingerprint, is_new] = features.insert(Fingerprint(feature));
    if (!is_new) return;
    const auto found = kModel->find(*fingerprint);
    has_subject |= feature[0] == ' ' && (found == kModel->end() || found->second.back() == 0);
    if (found != kModel->end()) std::ranges::transform(sums, found->second, sums.begin(), std::plus());
  });
  const float scale = 1 / std::sqrt(static_cast<float>(features.size()));
  std::ranges::transform(sums, kModel->at(Fingerprint("")), chances_.begin(), [&](int sum, int bias) {
    return 1 / (1 + std::exp(-kUnit * ((static_cast<float>(sum) * scale) + static_cast<float>(bias))));
  });
  // However it is put, "Oh, I love sailing!" tells something. To take that for small talk would lose it.
  if (has_subject) chances_[static_cast<size_t>(Sense::kSmallTalk)] = 0;
}

Reading Reading::OfMessage(absl::string_view message) {
  Reading all;
  float small_talk = 1;
  for (const absl::string_view sentence : Sentences(message)) {
    const Reading one(sentence);
    std::ranges::transform(all.chances_, one.chances_, all.chances_.begin(), std::ranges::max);
    small_talk = std::min(small_talk, one.Chance(Sense::kSmallTalk));
  }
  all.chances_[static_cast<size_t>(Sense::kSmallTalk)] = small_talk;
  return all;
}

bool IsRule(absl::string_view sentence, const Reading& reading) {
  constexpr float kSure = 0.9F;
  return reading.Chance(Sense::kRule) >= kSure ||
         (reading.Is(Sense::kRule) && (HasCue(sentence, Cue::kModal) || HasCue(sentence, Cue::kNegation)));
}

bool IsSmallTalk(absl::string_view message) {
  return message.size() <= kLongestSmallTalk && Reading::OfMessage(message).Is(Sense::kSmallTalk);
}

}  // namespace contextd
