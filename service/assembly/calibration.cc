#include "service/assembly/calibration.h"

#include <algorithm>

namespace contextd {
namespace {

// Each in thousandths. The margin is for what the next request adds, which may be of another kind.
constexpr int64_t kWithMargin = 1030;
constexpr int64_t kLeast = 600;
constexpr int64_t kMost = 3000;
// A change moves every allowance and may bring a fold, so the figure falls only by a real step.
constexpr int64_t kStepDown = 930;
// A shorter request is mostly fixed overhead, and says little of how text is counted.
constexpr int kTellingTokens = 200;

v1::Budget Scaled(v1::Budget budget, int64_t times, int64_t by) {
  const auto scaled = [&](int tokens) { return static_cast<int>(tokens * times / by); };
  budget.set_system(scaled(budget.system()));
  budget.set_tools(scaled(budget.tools()));
  budget.set_history(scaled(budget.history()));
  budget.set_retrieved(scaled(budget.retrieved()));
  budget.set_task(scaled(budget.task()));
  budget.set_max_input(scaled(budget.max_input()));
  if (budget.has_guidance()) budget.set_guidance(scaled(budget.guidance()));
  return budget;
}

}  // namespace

Calibration::Calibration(const storage::Frame& frame, const Model& model) {
  if (model.estimated && frame.calibration() > 0 && frame.setting().model() == model.name)
    per_thousand_ = frame.calibration();
}

v1::Budget Calibration::Billed(v1::Budget estimated) const {
  return Scaled(std::move(estimated), per_thousand_, kThousand);
}

v1::Budget Calibration::Estimated(v1::Budget billed) const {
  return Scaled(std::move(billed), kThousand, per_thousand_);
}

FrameEdit Calibrate(int billed, const storage::Frame& frame) {
  const int estimate = frame.estimate();
  FrameEdit edit{.drops_estimate = true};
  if (estimate == 0 || billed == 0) return edit;
  const int64_t held = frame.calibration() > 0 ? frame.calibration() : 1000;
  const int64_t wanted = std::clamp((billed * kWithMargin / estimate) + 1, kLeast, kMost);
  const bool too_low = estimate * held < billed * int64_t{1000};
  const bool too_high = wanted * 1000 < held * kStepDown && billed >= kTellingTokens;
  if (too_low || too_high) edit.calibration = static_cast<int>(wanted);
  return edit;
}

}  // namespace contextd
