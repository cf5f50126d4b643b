#include "service/cli/replay/ledger.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace contextd {

double Ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

void Ledger::Bill::Add(const Bill& more) {
  *this = {tokens + more.tokens, cached + more.cached, cost + more.cost, dollars + more.dollars};
}

void Ledger::Totals::Add(const Totals& more) {
  sent.Add(more.sent);
  whole.Add(more.whole);
  expiries += more.expiries;
  unpriced += more.unpriced;
  calls += more.calls;
  folds += more.folds;
}

double Ledger::Totals::TokenRatio() const { return Ratio(sent.tokens, whole.tokens); }
double Ledger::Totals::CostRatio() const {
  return unpriced == 0 && whole.dollars > 0 ? Ratio(sent.dollars, whole.dollars) : Ratio(sent.cost, whole.cost);
}

void Ledger::Add(const v1::AssembleContextResponse& reply, int64_t pause, std::string cause) {
  const auto tokens = [&](v1::Slot slot) {
    const auto found = std::ranges::find(reply.slots(), slot, &v1::SlotUsage::slot);
    return found == reply.slots().end() ? 0 : found->tokens();
  };
  Conversation& conversation = conversations.back();
  const int64_t before = conversation.calls.empty() ? 0 : conversation.calls.back().whole.tokens;
  Pricing& pricing = conversation.pricing;
  if (conversation.calls.empty()) pricing.unlogged_tokens = std::max(0, pricing.first_billed - reply.input_tokens());
  const int unlogged = pricing.unlogged_tokens;
  // Anthropic's format gets a stand-in for tools that the log lacks, and the real ones are counted already.
  const int stand_in = unlogged > 0 ? tokens(v1::SLOT_TOOLS) : 0;
  const int added = unlogged - stand_in;
  const int64_t whole = reply.full_history_tokens() + unlogged;
  const bool expired = !conversation.calls.empty() && pricing.seconds > 0 && pause > pricing.seconds;
  const bool warm = !expired && pricing.least_cached > 0 && before >= pricing.least_cached;
  const auto bill = [&](int64_t input, int64_t cached) {
    const double cost = pricing.Cost(input, cached);
    return Bill{input, cached, cost, pricing.Dollars(cost)};
  };
  const Call& call = conversation.calls.emplace_back(
      Call{{.sent = bill(reply.input_tokens() + added,
                         warm ? std::max(reply.expected_cached_tokens() - stand_in, 0) + unlogged : 0),
            .whole = bill(whole, warm ? std::min(before, whole) : 0),
            .calls = 1,
            .folds = static_cast<int>(std::ranges::count(reply.epoch_causes(), v1::EPOCH_CAUSE_FOLD)),
            .expiries = expired ? 1 : 0,
            .unpriced = pricing.input_price ? 0 : 1},
           {tokens(v1::SLOT_SYSTEM) + unlogged, tokens(v1::SLOT_TOOLS) - stand_in, reply.summary_tokens(),
            tokens(v1::SLOT_HISTORY) - reply.summary_tokens(), tokens(v1::SLOT_RETRIEVED), tokens(v1::SLOT_TASK),
            tokens(v1::SLOT_GUIDANCE)},
           reply.epoch(),
           std::move(cause)});
  conversation.totals.Add(call);
  totals.Add(call);
  for (const v1::Warning& warning : reply.warnings()) {
    if (std::ranges::none_of(warnings, [&](const auto& seen) { return seen.first == warning.code(); }))
      warnings.emplace_back(warning.code(), absl::StrCat("call ", totals.calls, ": ", warning.message()));
  }
}

size_t Ledger::Slots() const {
  const bool guided = std::ranges::any_of(conversations, [](const Conversation& conversation) {
    return std::ranges::any_of(conversation.calls, [](const Call& call) { return call.slots.back() > 0; });
  });
  return kSlotNames.size() - (guided ? 0 : 1);
}

}  // namespace contextd
