#pragma once

#include "absl/status/statusor.h"
#include "service/agent/agent.h"
#include "service/assembly/calibration.h"
#include "service/formats/params.h"

namespace contextd {

// Shares out a request's tokens. System, tools and history borrow what the others of the three leave, in that order,
// but history keeps at least half its figure. A figure that the agent set is never raised, and history's is not lent.
// Under an automatic profile the slots have no figures but the agent's own, and follow the window.
class Budget {
 public:
  // `reserve` replaces the agent's output budget. `system_tokens` is what the system slot holds.
  static absl::StatusOr<Budget> Create(const Agent& agent, const Model& model, const Params& params,
                                       std::optional<int> reserve, int system_tokens, Calibration calibration = {});

  // The most that tools may take.
  int ToolLimit() const;
  // What they may take without borrowing.
  int ToolShare() const { return offers_all_tools_ && !set_.has_tools() ? ToolLimit() / 2 : allowance_.tools(); }

  // Fixes the allowances, once the tools are chosen. They stay the same for as long as the system text and tools do.
  void Settle(int tool_tokens);

  // Each slot's allowance, and max_input.
  const v1::Budget& allowance() const { return allowance_; }
  // The limit for a request whose parameters have none, and how much of that is for reasoning.
  int output_limit() const { return output_limit_; }
  int thinking_room() const { return thinking_room_; }
  // Says which of the agent's figures the model cannot take.
  const std::vector<std::string>& lowered() const { return lowered_; }

 private:
  int HistorySpare() const { return set_.has_history() ? 0 : allowance_.history() / 2; }

  bool automatic_ = false;
  bool offers_all_tools_ = false;
  v1::Budget set_;
  v1::Budget allowance_;
  int system_tokens_ = 0;
  int output_limit_ = 0;
  int thinking_room_ = 0;
  std::vector<std::string> lowered_;
};

}  // namespace contextd
