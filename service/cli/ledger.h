#pragma once

#include <array>
#include <string>
#include <vector>

#include "contextd/v1/assemble.pb.h"

namespace contextd {

// The tokens of each model call of a replay, beside what sending the whole history would have taken.
class Ledger {
 public:
  void BeginConversation() { ++conversations_; }
  void Add(const v1::AssembleContextResponse& reply);

  std::string AsTable() const;
  std::string AsJson() const;

 private:
  struct Bill {
    // In units of one plain input token.
    double Cost() const;

    int64_t tokens = 0;
    int64_t cached = 0;
  };

  struct Call {
    int conversation = 0;
    std::array<int, 6> slots{};  // As kSlotNames.
    Bill sent;
    Bill whole;
    int64_t epoch = 0;
    bool fold = false;
  };

  int conversations_ = 0;
  int folds_ = 0;
  std::vector<Call> calls_;
  Bill sent_;
  Bill whole_;
  std::vector<std::string> warnings_;  // The first of each kind.
  std::vector<v1::WarningCode> warned_;
};

}  // namespace contextd
