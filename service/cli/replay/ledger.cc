#include "service/cli/replay/ledger.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace contextd {
namespace {

// The usual prices of a prompt cache, and the shortest prefix it holds.
constexpr double kReadPrice = 0.1;
constexpr double kWritePrice = 1.25;
constexpr int64_t kLeastCached = 1024;

}  // namespace

double Ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

double Ledger::Bill::Cost() const { return (kReadPrice * cached) + (kWritePrice * (tokens - cached)); }

void Ledger::Totals::Add(const Totals& more) {
  sent = {sent.tokens + more.sent.tokens, sent.cached + more.sent.cached};
  whole = {whole.tokens + more.whole.tokens, whole.cached + more.whole.cached};
  calls += more.calls;
  folds += more.folds;
}

double Ledger::Totals::TokenRatio() const { return Ratio(sent.tokens, whole.tokens); }
double Ledger::Totals::CostRatio() const { return Ratio(sent.Cost(), whole.Cost()); }

void Ledger::Add(const v1::AssembleContextResponse& reply, std::string cause) {
  const auto tokens = [&](v1::Slot slot) {
    const auto found = std::ranges::find(reply.slots(), slot, &v1::SlotUsage::slot);
    return found == reply.slots().end() ? 0 : found->tokens();
  };
  Conversation& conversation = conversations.back();
  const int64_t before = conversation.calls.empty() ? 0 : conversation.calls.back().whole.tokens;
  const int64_t whole = reply.full_history_tokens();
  const Call& call = conversation.calls.emplace_back(
      Call{{.sent = {reply.input_tokens(), reply.expected_cached_tokens()},
            .whole = {whole, before >= kLeastCached ? std::min(before, whole) : 0},
            .calls = 1,
            .folds = static_cast<int>(std::ranges::count(reply.epoch_causes(), v1::EPOCH_CAUSE_FOLD))},
           {tokens(v1::SLOT_SYSTEM), tokens(v1::SLOT_TOOLS), reply.summary_tokens(),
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
