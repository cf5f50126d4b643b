#include "service/engine/choose/guidance.h"

#include <algorithm>

#include "retrieval/gate.h"
#include "service/assembly/questions.h"

namespace contextd {
namespace {

constexpr size_t kMostRulesFound = 3;
// What search finds must score this share of the best of its kind.
constexpr float kRuleShare = 0.7F;
constexpr float kExampleShare = 0.85F;

}  // namespace

std::vector<size_t> FindGuidance(const Chooser& chooser, const Session& session) {
  const AssemblyInput& input = chooser.input;
  const Guidance& guidance = input.agent.guidance();
  const std::vector<Guidance::Item>& items = guidance.items();
  std::vector<size_t> relevant;
  std::vector<size_t> found;
  for (const Question& question : SubjectsOf(input.request, input.agent, session)) {
    std::ranges::copy(guidance.triggers().Picked(input.request.stage(), question.Joined()),
                      std::back_inserter(relevant));
    if (question.text.empty()) continue;
    const std::vector<Hit> hits = chooser.texts
                                      .Search(
                                          chooser.call, question, [&](int64_t id) { return items[id].searched; },
                                          guidance.index(), TextSearch::Meaning::kByTheMainModel)
                                      .hits;
    for (const bool examples : {false, true}) {
      float floor = 0;
      size_t left = examples ? Guidance::kMostExamples : kMostRulesFound;
      for (const Hit& hit : hits) {
        if (items[hit.id].is_example != examples || !BearsOn(hit) || hit.score < floor || left == 0) continue;
        floor = std::max(floor, hit.score * (examples ? kExampleShare : kRuleShare));
        found.push_back(hit.id);
        --left;
      }
    }
  }
  std::ranges::stable_partition(found, [&](size_t id) { return !items[id].is_example; });
  relevant.insert(relevant.end(), found.begin(), found.end());
  std::vector<bool> seen(items.size());
  std::erase_if(relevant, [&](size_t id) {
    const bool repeated = seen[id];
    seen[id] = true;
    return repeated;
  });
  return relevant;
}

}  // namespace contextd
