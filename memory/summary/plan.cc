#include "memory/summary/plan.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "base/erase_if.h"
#include "base/status.h"
#include "memory/session/message.h"
#include "retrieval/text/blocks.h"

namespace contextd {
namespace {

constexpr int kMostSteps = 100;
constexpr size_t kLongestPlan = 32 << 10;

}  // namespace

absl::Status CheckPlan(const v1::Plan& plan) {
  if (plan.steps_size() > kMostSteps) return Invalid("plan.steps: more than ", kMostSteps);
  if (plan.ByteSizeLong() > kLongestPlan) return Invalid("plan: is longer than 32 KB");
  if (plan.current_step() < 0 || plan.current_step() > plan.steps_size()) {
    return Invalid("plan.current_step: is ", plan.current_step(), ", but the plan has ", plan.steps_size(),
                   " steps; send the whole plan each time");
  }
  for (int i = 0; i < plan.steps_size(); ++i) {
    if (IsBlank(plan.steps(i).text())) return Invalid("plan.steps[", i, "].text: is required");
  }
  return absl::OkStatus();
}

void SetPlan(const v1::Plan& given, const storage::Note& last_reply, int64_t next_sequence, storage::Digest& digest) {
  storage::Plan old = digest.plan();
  const bool moves = given.current_step() != old.current_step();
  if (moves && old.current_step() > 0) {
    storage::Step& left = *old.mutable_steps(old.current_step() - 1);
    // What the caller wrote outlasts a second visit to the step.
    const bool written = !left.conclusion().text().empty() && left.conclusion().sequence() == 0;
    if (!written && !last_reply.text().empty()) *left.mutable_conclusion() = last_reply;
    if (old.first_from() == 0) old.set_first_from(std::max<int64_t>(old.step_from(), 1));
  }
  digest.clear_plan();
  if (given.steps().empty() && IsBlank(given.goal())) return;

  storage::Plan& plan = *digest.mutable_plan();
  plan.set_goal(given.goal());
  plan.set_current_step(given.current_step());
  plan.set_first_from(old.first_from());
  plan.set_step_from(moves ? next_sequence : old.step_from());
  for (const v1::PlanStep& step : given.steps()) {
    storage::Step& kept = *plan.add_steps();
    const auto same = std::ranges::find(*old.mutable_steps(), step.text(), &storage::Step::text);
    if (same != old.mutable_steps()->end()) kept.Swap(&*same);
    kept.set_text(step.text());
    if (!step.conclusion().empty() && step.conclusion() != kept.conclusion().text()) {
      kept.clear_conclusion();
      kept.mutable_conclusion()->set_text(step.conclusion());
    }
  }
}

v1::Plan DescribePlan(const storage::Plan& plan) {
  v1::Plan described;
  described.set_goal(plan.goal());
  described.set_current_step(plan.current_step());
  for (const storage::Step& stored : plan.steps()) {
    v1::PlanStep& step = *described.add_steps();
    step.set_text(stored.text());
    step.set_conclusion(stored.conclusion().text());
  }
  return described;
}

std::string PlanBlock(const storage::Plan& plan) {
  std::vector<std::string> lines;
  if (!plan.goal().empty()) lines.push_back("Goal: " + plan.goal());
  int number = 0;
  for (const storage::Step& step : plan.steps()) {
    ++number;
    lines.push_back(absl::StrCat(number, number == plan.current_step() ? ". (current step) " : ". ", step.text()));
    if (!step.conclusion().text().empty())
      lines.push_back(absl::StrCat(step.conclusion().sequence() > 0 ? "The assistant's last reply: " : "Conclusion: ",
                                   Fenced(step.conclusion().text())));
  }
  return Block(Label::kPlan, absl::StrJoin(lines, "\n"));
}

}  // namespace contextd
