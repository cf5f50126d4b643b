#include "retrieval/models/exemplars.h"

#include "base/yaml.h"

namespace contextd {
namespace {

Json Load() {
  return ParseYaml(
#include "retrieval/models/exemplars.yaml.inc"
             )
      .value();
}

template <typename Measure>
float Mean(const std::vector<Vector>& vectors, Measure measure) {
  float mean = 0;
  for (const Vector& vector : vectors) mean += measure(vector) / static_cast<float>(vectors.size());
  return mean;
}

}  // namespace

std::vector<std::string> Exemplars::Sentences() {
  const Json file = Load();
  std::vector<std::string> sentences;
  for (const char* kind : {"lasting", "passing"}) {
    for (const Json& sentence : file[kind].items) sentences.push_back(sentence.text);
  }
  return sentences;
}

Exemplars::Exemplars(const std::vector<Vector>& vectors) {
  // It keeps a model that cannot tell the kinds apart from making much of noise.
  constexpr float kLeastSpread = 0.02F;
  const size_t lasting = Load()["lasting"].items.size();
  for (size_t i = 0; i < vectors.size(); ++i) {
    if (!vectors[i].empty()) (i < lasting ? lasting_ : passing_).push_back(vectors[i]);
  }
  const auto lean = [&](const Vector& vector) { return Lean(vector); };
  spread_ = std::max(Mean(lasting_, lean) - Mean(passing_, lean), kLeastSpread);
}

float Exemplars::Lean(const Vector& vector) const {
  const auto likeness = [&](const Vector& exemplar) { return Similarity(vector, exemplar); };
  return Mean(lasting_, likeness) - Mean(passing_, likeness);
}

}  // namespace contextd
