#include "service/cli/replay/ledger.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace contextd {

double Ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

void ReplayLedger::Bill::Add(const Bill& more) {
  *this = {tokens + more.tokens, cached + more.cached, cost + more.cost, dollars + more.dollars};
}

void ReplayLedger::Totals::Add(const Totals& more) {
  sent.Add(more.sent);
  whole.Add(more.whole);
  billed.Add(more.billed);
  unbilled += more.unbilled;
  left_out += more.left_out;
  expiries += more.expiries;
  unpriced += more.unpriced;
  calls += more.calls;
  folds += more.folds;
}

double ReplayLedger::Totals::TokenRatio() const { return Ratio(sent.tokens, whole.tokens); }
double ReplayLedger::Totals::CostRatio() const {
  return unpriced == 0 && whole.dollars > 0 ? Ratio(sent.dollars, whole.dollars) : Ratio(sent.cost, whole.cost);
}

std::optional<double> ReplayLedger::Totals::BilledRatio() const {
  if (unbilled > 0 || calls == 0) return std::nullopt;
  return unpriced == 0 && billed.dollars > 0 ? Ratio(sent.dollars, billed.dollars) : Ratio(sent.cost, billed.cost);
}

void ReplayLedger::Add(const v1::AssembleContextResponse& reply, int64_t pause, std::string cause) {
  const auto tokens = [&](v1::Slot slot) {
    const auto found = std::ranges::find(reply.slots(), slot, &v1::SlotUsage::slot);
    return found == reply.slots().end() ? 0 : found->tokens();
  };
  Conversation& conversation = conversations.back();
  const Pricing& pricing = conversation.pricing;
  const bool expired = !conversation.calls.empty() && pricing.seconds > 0 && pause > pricing.seconds;
  const auto bill = [&](const v1::Cost& cost) {
    const auto units = static_cast<double>(cost.cost());
    return Bill{cost.tokens(), cost.cached_tokens(), units, pricing.Dollars(units)};
  };
  const Call& call = conversation.calls.emplace_back(
      Call{{.sent = bill(reply.cost()),
            .whole = bill(reply.cost_without()),
            .calls = 1,
            .folds = static_cast<int>(std::ranges::count(reply.epoch_causes(), v1::EPOCH_CAUSE_FOLD)),
            .expiries = expired ? 1 : 0,
            .unpriced = pricing.input_price ? 0 : 1,
            .unbilled = pricing.logged_tokens > 0 ? 0 : 1},
           {tokens(v1::SLOT_SYSTEM) + pricing.unlogged_tokens, tokens(v1::SLOT_TOOLS), reply.summary_tokens(),
            tokens(v1::SLOT_HISTORY) - reply.summary_tokens(), tokens(v1::SLOT_RETRIEVED), tokens(v1::SLOT_TASK),
            tokens(v1::SLOT_GUIDANCE)},
           reply.epoch(),
           std::move(cause)});
  conversation.totals.Add(call);
  conversation.outgrows |= reply.full_history_tokens() > reply.cost_without().tokens();
  for (const v1::Warning& warning : reply.warnings()) {
    if (std::ranges::none_of(warnings, [&](const auto& seen) { return seen.first == warning.code(); }))
      warnings.emplace_back(warning.code(),
                            absl::StrCat("call ", totals.calls + conversation.totals.calls, ": ", warning.message()));
  }
}

void ReplayLedger::Close(int calls_left_out) {
  Conversation& conversation = conversations.back();
  const Pricing& pricing = conversation.pricing;
  conversation.totals.billed = {pricing.logged_tokens, pricing.logged_cached, pricing.logged_cost,
                                pricing.Dollars(pricing.logged_cost)};
  conversation.totals.left_out = calls_left_out;
  totals.Add(conversation.totals);
}

size_t ReplayLedger::Slots() const {
  const bool guided = std::ranges::any_of(conversations, [](const Conversation& conversation) {
    return std::ranges::any_of(conversation.calls, [](const Call& call) { return call.slots.back() > 0; });
  });
  return kSlotNames.size() - (guided ? 0 : 1);
}

}  // namespace contextd
