#include "service/cli/ledger.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "retrieval/base/status.h"
#include "retrieval/text/json.h"

namespace contextd {
namespace {

constexpr auto kSlotNames =
    std::to_array<absl::string_view>({"system", "tools", "summary", "raw", "retrieved", "task"});
// The usual prices of a prompt cache, and the shortest prefix it holds.
constexpr double kReadPrice = 0.1;
constexpr double kWritePrice = 1.25;
constexpr int64_t kLeastCached = 1024;

double Ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

double Ratio(int64_t part, int64_t whole) { return Ratio(static_cast<double>(part), static_cast<double>(whole)); }

Json Decimal(double value) { return Json::Raw(absl::StrFormat("%.4f", value)); }

}  // namespace

double Ledger::Bill::Cost() const {
  return (kReadPrice * static_cast<double>(cached)) + (kWritePrice * static_cast<double>(tokens - cached));
}

void Ledger::Add(const v1::AssembleContextResponse& reply) {
  const auto tokens = [&](v1::Slot slot) {
    return std::ranges::find(reply.slots(), slot, &v1::SlotUsage::slot)->tokens();
  };
  const int64_t before =
      !calls_.empty() && calls_.back().conversation == conversations_ ? calls_.back().whole.tokens : 0;
  const Call& call = calls_.emplace_back(Call{
      .conversation = conversations_,
      .slots = {tokens(v1::SLOT_SYSTEM), tokens(v1::SLOT_TOOLS), reply.summary_tokens(),
                tokens(v1::SLOT_HISTORY) - reply.summary_tokens(), tokens(v1::SLOT_RETRIEVED), tokens(v1::SLOT_TASK)},
      .sent = {reply.input_tokens(), reply.expected_cached_tokens()},
      .whole = {reply.full_history_tokens(),
                before >= kLeastCached ? std::min(before, reply.full_history_tokens()) : 0},
      .epoch = reply.epoch(),
      .fold = std::ranges::count(reply.epoch_causes(), v1::EPOCH_CAUSE_FOLD) > 0});
  sent_ = {sent_.tokens + call.sent.tokens, sent_.cached + call.sent.cached};
  whole_ = {whole_.tokens + call.whole.tokens, whole_.cached + call.whole.cached};
  folds_ += call.fold ? 1 : 0;
  for (const v1::Warning& warning : reply.warnings()) {
    if (std::ranges::count(warned_, warning.code()) > 0) continue;
    warned_.push_back(warning.code());
    warnings_.push_back(absl::StrCat("call ", calls_.size(), ": ", warning.message()));
  }
}

std::string Ledger::AsTable() const {
  std::string table = "call";
  for (const absl::string_view name : kSlotNames) absl::StrAppendFormat(&table, "%10s", name);
  absl::StrAppendFormat(&table, "%10s%10s%10s\n", "sent", "cached", "whole");
  for (size_t i = 0; i < calls_.size(); ++i) {
    const Call& call = calls_[i];
    if (i > 0 && call.conversation != calls_[i - 1].conversation) table += "\n";
    absl::StrAppendFormat(&table, "%4d", i + 1);
    for (const int tokens : call.slots) absl::StrAppendFormat(&table, "%10s", Grouped(tokens));
    absl::StrAppendFormat(&table, "%10s%10s%10s%s\n", Grouped(call.sent.tokens), Grouped(call.sent.cached),
                          Grouped(call.whole.tokens), call.fold ? "  fold" : "");
  }
  absl::StrAppendFormat(&table, "\n%-22s%12s%15s\n", absl::StrCat("calls ", calls_.size(), ", folds ", folds_),
                        "contextd", "whole history");
  absl::StrAppendFormat(&table, "%-22s%12s%15s%7.0f%%\n", "input tokens", Grouped(sent_.tokens), Grouped(whole_.tokens),
                        100 * Ratio(sent_.tokens, whole_.tokens));
  absl::StrAppendFormat(&table, "%-22s%11.0f%%%14.0f%%\n", "cache hits", 100 * Ratio(sent_.cached, sent_.tokens),
                        100 * Ratio(whole_.cached, whole_.tokens));
  absl::StrAppendFormat(&table, "%-22s%12s%15s%7.0f%%\n", "cost, in input tokens",
                        Grouped(static_cast<int64_t>(sent_.Cost())), Grouped(static_cast<int64_t>(whole_.Cost())),
                        100 * Ratio(sent_.Cost(), whole_.Cost()));
  for (const std::string& warning : warnings_) absl::StrAppend(&table, "warning, ", warning, "\n");
  return table;
}

std::string Ledger::AsJson() const {
  Json calls = Json::Array();
  for (const Call& call : calls_) {
    Json slots = Json::Object();
    for (size_t i = 0; i < kSlotNames.size(); ++i) slots.Add(kSlotNames[i], Json::Number(call.slots[i]));
    calls.items.emplace_back(Json::Object())
        .Add("conversation", Json::Number(call.conversation))
        .Add("slots", std::move(slots))
        .Add("input_tokens", Json::Number(call.sent.tokens))
        .Add("cached_tokens", Json::Number(call.sent.cached))
        .Add("whole_history_tokens", Json::Number(call.whole.tokens))
        .Add("epoch", Json::Number(call.epoch))
        .Add("fold", Json::Raw(call.fold ? "true" : "false"));
  }
  Json totals = Json::Object();
  totals.Add("calls", Json::Number(std::ssize(calls_)))
      .Add("folds", Json::Number(folds_))
      .Add("input_tokens", Json::Number(sent_.tokens))
      .Add("cached_tokens", Json::Number(sent_.cached))
      .Add("whole_history_tokens", Json::Number(whole_.tokens))
      .Add("whole_history_cached_tokens", Json::Number(whole_.cached))
      .Add("token_ratio", Decimal(Ratio(sent_.tokens, whole_.tokens)))
      .Add("cost_ratio", Decimal(Ratio(sent_.Cost(), whole_.Cost())));
  Json warnings = Json::Array();
  for (const std::string& warning : warnings_) warnings.items.push_back(Json::String(warning));
  return Json::Object()
             .Add("calls", std::move(calls))
             .Add("totals", std::move(totals))
             .Add("warnings", std::move(warnings))
             .Dump() +
         "\n";
}

}  // namespace contextd
