#include "service/assembly/budget.h"

#include <algorithm>

#include "base/status.h"

namespace contextd {
namespace {

// The share of its room that a slot with no figure may take. Models attend less well near the end of their window, and
// counts may be estimates.
constexpr double kWellInside = 0.75;
constexpr int kWindowPerReserve = 4;
constexpr int kAnswerBesideThinking = 4096;
constexpr int kAnyWindow = 10'000'000;

// A budget is added to the answer's tokens. An effort has no figure, so a large limit has room for it already.
int RoomToThink(int answer, const v1::Model& facts, const Params& params) {
  if (params.effort_tokens == 0) return params.thinking_tokens;
  const int wanted = params.effort_tokens + std::min(answer, params.effort_tokens);
  return std::max(0, std::min({wanted, facts.max_output(), facts.window() / kWindowPerReserve}) - answer);
}

std::string Lowered(absl::string_view field, int given, int taken, const Model& model) {
  return absl::StrCat("budget.", field, " (", Grouped(given), ") is more than ", model.name, " takes, so it is ",
                      Grouped(taken), "; lower it, or describe the model in --catalog_file");
}

}  // namespace

absl::StatusOr<Budget> Budget::Create(const Agent& agent, const Model& model, const Params& params,
                                      std::optional<int> reserve, int system_tokens, Calibration calibration) {
  Budget budget;
  budget.set_ = agent.definition().budget();
  budget.system_tokens_ = system_tokens;
  budget.offers_all_tools_ = agent.settings().offers_all_tools();
  budget.automatic_ = agent.settings().automatic();
  v1::Budget& allowance = budget.allowance_ = agent.settings().budget();
  const v1::Model& facts = *model.facts;

  // A profile's reserve bends to the model. One that the caller asked for is taken at its word.
  const int most =
      budget.automatic_ ? std::min(facts.max_output(), facts.window() / kWindowPerReserve) : facts.max_output();
  const int usual = std::max(budget.set_.output(), std::min(allowance.output(), most));
  const int output_limit = params.output_limit;
  int answer = reserve.value_or(usual);
  if (answer == 0 && params.thinking_tokens > 0) answer = kAnswerBesideThinking;
  budget.thinking_room_ = output_limit > 0 || answer == 0 ? 0 : RoomToThink(answer, facts, params);
  allowance.set_output(std::max(output_limit, answer + budget.thinking_room_));
  // Of an unknown model, the caller knows more.
  budget.output_limit_ = std::min(
      allowance.output(),
      model.known ? facts.max_output() : std::max(facts.max_output(), budget.set_.output() + params.thinking_tokens));
  budget.thinking_room_ = std::max(0, std::min(budget.thinking_room_, budget.output_limit_ - answer));
  if (output_limit == 0 && model.format == v1::FORMAT_ANTHROPIC && params.thinking_tokens >= budget.output_limit_ &&
      params.thinking_tokens > 0) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the thinking budget (", Grouped(params.thinking_tokens), " tokens) leaves no room for a reply, since ",
        model.name, " writes at most ", Grouped(facts.max_output()), "; lower it, or set max_tokens in params_json"));
  }
  if (output_limit == 0 && !reserve && budget.set_.output() > budget.output_limit_)
    budget.lowered_.push_back(Lowered("output", budget.set_.output(), budget.output_limit_, model));
  const bool knows_window =
      model.keeps_to_window && (!allowance.has_max_input() ||
                                (model.known && (!facts.window_varies() || allowance.max_input() <= facts.window())));
  if (!knows_window && !allowance.has_max_input()) allowance.set_max_input(kAnyWindow);
  if (knows_window && allowance.output() >= facts.window()) {
    return absl::FailedPreconditionError(absl::StrCat(
        "the output reserve (", Grouped(allowance.output()), " tokens) leaves no room for input in the window of ",
        model.name, " (", Grouped(facts.window()), "); lower ",
        output_limit == allowance.output() ? "the output limit in params_json" : "budget.output"));
  }
  const int room = model.InputRoom(allowance.output());
  if (knows_window && allowance.max_input() > room)
    budget.lowered_.push_back(Lowered("max_input", allowance.max_input(), room, model));
  if (knows_window) allowance.set_max_input(allowance.has_max_input() ? std::min(allowance.max_input(), room) : room);
  allowance = calibration.Estimated(allowance);
  return budget;
}

int Budget::ToolLimit() const {
  if (set_.has_tools()) return allowance_.tools();
  if (offers_all_tools_) return static_cast<int>(std::max(0, allowance_.max_input() - system_tokens_) * kWellInside);
  const int system_claim = set_.has_system() ? std::min(system_tokens_, allowance_.system()) : system_tokens_;
  return allowance_.tools() + std::max(0, allowance_.system() - system_claim + HistorySpare());
}

void Budget::Settle(int tool_tokens) {
  if (automatic_) {
    const int room = std::max(0, allowance_.max_input() - system_tokens_ - tool_tokens);
    if (!set_.has_system()) allowance_.set_system(system_tokens_);
    if (!set_.has_tools()) allowance_.set_tools(tool_tokens);
    if (!set_.has_task()) allowance_.set_task(room);
    const int history = static_cast<int>(room * kWellInside);
    allowance_.set_history(set_.has_history() ? std::min(allowance_.history(), room) : history);
    return;
  }
  const int tools_left = allowance_.tools() - tool_tokens;
  const int system_figure = allowance_.system();
  const int spare = HistorySpare();
  if (!set_.has_system()) {
    allowance_.set_system(std::clamp(system_tokens_, system_figure, system_figure + std::max(0, tools_left + spare)));
  }
  if (!set_.has_tools()) allowance_.set_tools(std::max(allowance_.tools(), tool_tokens));
  if (!set_.has_history()) {
    const int system_left = system_figure - std::min(system_tokens_, allowance_.system());
    allowance_.set_history(allowance_.history() + std::max(system_left + tools_left, -spare));
  }
  // Under a tight max_input, history leaves the live turn its share.
  const int64_t room = std::max(0, allowance_.max_input() - system_tokens_ - tool_tokens);
  const int64_t wanted = allowance_.history() + allowance_.retrieved() + allowance_.guidance() + allowance_.task();
  if (room < wanted) allowance_.set_history(static_cast<int>(room * allowance_.history() / wanted));
}

}  // namespace contextd
