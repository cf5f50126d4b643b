#include "memory/summary/subjects.h"

#include <cmath>

namespace contextd {

Subjects::Subjects(const LineList& lines) : readings_(lines.size()), terms_(lines.size()), weights_(lines.size()) {
  static const std::vector<Term> kOfAnyOrder = Distinct(Terms("never always must dont 不要 必须"));
  for (size_t i = 0; i < lines.size(); ++i) {
    if (!IsSpeech(lines[i])) continue;
    readings_[i] = Reading(Said(lines[i]));
    terms_[i] = Distinct(Terms(lines[i].text()));
    std::erase_if(terms_[i], [](Term term) { return std::ranges::binary_search(kOfAnyOrder, term); });
    for (const Term term : terms_[i]) holders_[term].push_back(i);
  }
  for (size_t i = 0; i < lines.size(); ++i) {
    for (const Term term : terms_[i]) weights_[i] += WeightOf(term);
  }
}

float Subjects::WeightOf(Term term) const {
  return std::log1p(static_cast<float>(terms_.size()) / static_cast<float>(holders(term).size()));
}

}  // namespace contextd
