#pragma once

#include <array>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "contextd/v1/assemble.pb.h"
#include "service/cli/replay/pricing.h"

namespace contextd {

// The tokens of each model call of one agent's replay, beside what sending everything would have taken.
struct ReplayLedger {
  static constexpr auto kSlotNames =
      std::to_array<absl::string_view>({"system", "tools", "summary", "raw", "retrieved", "task", "guidance"});

  struct Bill {
    void Add(const Bill& more);

    int64_t tokens = 0;
    int64_t cached = 0;
    // In units of one plain input token.
    double cost = 0;
    double dollars = 0;
  };

  // Of one call, or of many.
  struct Totals {
    void Add(const Totals& more);
    double TokenRatio() const;
    double CostRatio() const;
    // To what was really billed, or unset if a log lacks its bill.
    std::optional<double> BilledRatio() const;

    Bill sent;
    Bill whole;
    Bill billed;
    int calls = 0;
    int folds = 0;
    // The calls that came after the cache had expired, and those whose model has no price.
    int expiries = 0;
    int unpriced = 0;
    // The calls of logs that have no bill, and those in the logs that are not replayed.
    int unbilled = 0;
    int left_out = 0;
  };

  struct Call : Totals {
    std::array<int, kSlotNames.size()> slots{};
    int64_t epoch = 0;
    // The start of the message that the model was called on.
    std::string cause;
  };

  struct Conversation {
    std::string name;
    Pricing pricing;
    std::vector<Call> calls;
    Totals totals;
    bool outgrows = false;
    // The strings that had to survive and did not.
    std::vector<std::string> lost;
  };

  // To the last conversation. `pause` is the seconds since its call before.
  void Add(const v1::AssembleContextResponse& reply, int64_t pause, std::string cause);
  // Adds the last conversation to the totals.
  void Close(int calls_left_out);
  // How many of kSlotNames are in use.
  size_t Slots() const;

  // The agent's file.
  std::string name;
  std::vector<Conversation> conversations;
  Totals totals;
  // The first of each kind.
  std::vector<std::pair<v1::WarningCode, std::string>> warnings;
};

// 0 if `whole` is.
double Ratio(double part, double whole);

}  // namespace contextd
