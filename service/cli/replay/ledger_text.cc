#include "service/cli/replay/ledger_text.h"

#include "absl/strings/str_format.h"
#include "base/json.h"
#include "base/status.h"
#include "retrieval/text/blocks.h"

namespace contextd {
namespace {

std::string CallRows(const Ledger& ledger) {
  const size_t slots = ledger.Slots();
  std::string table = "call";
  for (size_t i = 0; i < slots; ++i) absl::StrAppendFormat(&table, "%10s", Ledger::kSlotNames[i]);
  absl::StrAppendFormat(&table, "%10s%10s%10s\n", "sent", "cached", "whole");
  int number = 0;
  for (const Ledger::Conversation& conversation : ledger.conversations) {
    for (const Ledger::Call& call : conversation.calls) {
      absl::StrAppendFormat(&table, "%4d", ++number);
      for (size_t i = 0; i < slots; ++i) absl::StrAppendFormat(&table, "%10s", Grouped(call.slots[i]));
      absl::StrAppendFormat(&table, "%10s%10s%10s%s\n", Grouped(call.sent.tokens), Grouped(call.sent.cached),
                            Grouped(call.whole.tokens), call.folds > 0 ? "  fold" : "");
    }
    table += "\n";
  }
  return table;
}

std::string ConversationRows(const std::vector<Ledger>& ledgers) {
  std::string table;
  if (ledgers.size() > 1) absl::StrAppendFormat(&table, "%7s%-42s %s\n", "", ledgers[0].name, ledgers[1].name);
  table += "calls";
  for (size_t i = 0; i < ledgers.size(); ++i)
    absl::StrAppendFormat(&table, "%13s%7s%6s%8s%9s", "tokens sent", "share", "cost", "cached", "folds  ");
  table += "transcript\n";
  for (size_t at = 0; at < ledgers[0].conversations.size(); ++at) {
    absl::StrAppendFormat(&table, "%5d", ledgers[0].conversations[at].totals.calls);
    for (const Ledger& ledger : ledgers) {
      const Ledger::Totals& totals = ledger.conversations[at].totals;
      absl::StrAppendFormat(&table, "%13s%6.0f%%%5.0f%%%7.0f%%%7d  ", Grouped(totals.sent.tokens),
                            100 * totals.TokenRatio(), 100 * totals.CostRatio(),
                            100 * Ratio(totals.sent.cached, totals.sent.tokens), totals.folds);
    }
    absl::StrAppend(&table, ledgers[0].conversations[at].name, "\n");
  }
  return table + "\n";
}

std::string TotalRows(const Ledger& ledger) {
  const auto& [sent, whole, calls, folds, expiries, unpriced] = ledger.totals;
  std::string table =
      absl::StrFormat("%-22s%12s%15s\n", absl::StrCat("calls ", calls, ", folds ", folds), "contextd", "whole history");
  absl::StrAppendFormat(&table, "%-22s%12s%15s%7.0f%%\n", "input tokens", Grouped(sent.tokens), Grouped(whole.tokens),
                        100 * ledger.totals.TokenRatio());
  absl::StrAppendFormat(&table, "%-22s%11.0f%%%14.0f%%\n", "cache hits", 100 * Ratio(sent.cached, sent.tokens),
                        100 * Ratio(whole.cached, whole.tokens));
  const auto cost = [&](const Ledger::Bill& bill) {
    return ledger.totals.unpriced == 0 ? Money(bill.dollars) : Grouped(static_cast<int64_t>(bill.cost));
  };
  absl::StrAppendFormat(&table, "%-22s%12s%15s%7.0f%%\n", unpriced == 0 ? "cost" : "cost, in input tokens", cost(sent),
                        cost(whole), 100 * ledger.totals.CostRatio());
  for (const std::string& note : ModelledNotes(ledger)) absl::StrAppend(&table, note, "\n");
  for (const auto& [code, warning] : ledger.warnings) absl::StrAppend(&table, "warning, ", warning, "\n");
  for (const Ledger::Conversation& conversation : ledger.conversations) {
    for (const std::string& lost : conversation.lost)
      absl::StrAppend(&table, "lost, ", conversation.name, ": ", Quoted(lost), "\n");
  }
  return table;
}

Json TotalsJson(const Ledger::Totals& totals) {
  const auto decimal = [](double value) { return Json::Raw(absl::StrFormat("%.4f", value)); };
  return Json::Object()
      .Add("calls", Json::Number(totals.calls))
      .Add("folds", Json::Number(totals.folds))
      .Add("input_tokens", Json::Number(totals.sent.tokens))
      .Add("cached_tokens", Json::Number(totals.sent.cached))
      .Add("whole_history_tokens", Json::Number(totals.whole.tokens))
      .Add("whole_history_cached_tokens", Json::Number(totals.whole.cached))
      .Add("token_ratio", decimal(totals.TokenRatio()))
      .Add("cost_ratio", decimal(totals.CostRatio()))
      .Add("dollars", totals.unpriced == 0 ? decimal(totals.sent.dollars) : Json{})
      .Add("whole_history_dollars", totals.unpriced == 0 ? decimal(totals.whole.dollars) : Json{})
      .Add("cache_expiries", Json::Number(totals.expiries));
}

Json OneJson(const Ledger& ledger) {
  Json calls = Json::Array();
  Json conversations = Json::Array();
  for (const Ledger::Conversation& conversation : ledger.conversations) {
    Json lost = Json::Array();
    for (const std::string& text : conversation.lost) lost.items.push_back(Json::String(text));
    conversations.items.emplace_back(TotalsJson(conversation.totals))
        .Add("name", Json::String(conversation.name))
        .Add("model", Json::String(conversation.pricing.model))
        .Add("lost", std::move(lost));
    for (const Ledger::Call& call : conversation.calls) {
      Json slots = Json::Object();
      for (size_t i = 0; i < call.slots.size(); ++i) slots.Add(Ledger::kSlotNames[i], Json::Number(call.slots[i]));
      calls.items.emplace_back(Json::Object())
          .Add("conversation", Json::Number(std::ssize(conversations.items)))
          .Add("slots", std::move(slots))
          .Add("input_tokens", Json::Number(call.sent.tokens))
          .Add("cached_tokens", Json::Number(call.sent.cached))
          .Add("whole_history_tokens", Json::Number(call.whole.tokens))
          .Add("epoch", Json::Number(call.epoch))
          .Add("fold", Json::Bool(call.folds > 0));
    }
  }
  Json warnings = Json::Array();
  for (const auto& [code, warning] : ledger.warnings) warnings.items.push_back(Json::String(warning));
  return Json::Object()
      .Add("agent", Json::String(ledger.name))
      .Add("calls", std::move(calls))
      .Add("conversations", std::move(conversations))
      .Add("totals", TotalsJson(ledger.totals))
      .Add("warnings", std::move(warnings));
}

}  // namespace

std::string Money(double dollars) { return absl::StrFormat("$%.*f", dollars < 1 ? 4 : 2, dollars); }

std::vector<std::string> ModelledNotes(const Ledger& ledger) {
  std::vector<std::string> notes = {
      "Modelled: input only, with the recorded replies and nothing read again after a fold."};
  const auto add = [&](std::string note) {
    if (std::ranges::count(notes, note) == 0) notes.push_back(std::move(note));
  };
  int untimed = 0;
  int unlogged = 0;
  double logged_dollars = 0;
  bool all_billed = ledger.totals.unpriced == 0;
  for (const Ledger::Conversation& conversation : ledger.conversations) {
    const Pricing& pricing = conversation.pricing;
    add(absl::StrFormat("Profile %s on %s: %s; a cache read is %g of that, a write %g.", pricing.profile,
                        OneLine(pricing.model),
                        pricing.input_price ? absl::StrFormat("$%g a million tokens", *pricing.input_price)
                                            : "no known price (give --price)",
                        pricing.read_price, pricing.write_price));
    if (conversation.calls.back().whole.tokens > pricing.window)
      add(absl::StrCat("The whole history outgrows the window of ", OneLine(pricing.model),
                       ", and is priced as if it fitted."));
    untimed += pricing.timed ? 0 : 1;
    unlogged = std::max(unlogged, pricing.unlogged_tokens);
    logged_dollars += pricing.Dollars(pricing.logged_cost);
    all_billed &= pricing.logged_cost > 0;
  }
  add(untimed == std::ssize(ledger.conversations)
          ? "No times are recorded, so the cache never expires."
          : absl::StrCat("Recorded pauses that outlast the cache: ", ledger.totals.expiries, "."));
  if (unlogged > 0) {
    add(absl::StrCat("A first bill shows ", ledger.conversations.size() > 1 ? "up to " : "", Grouped(unlogged),
                     " tokens of prompt and tools that the log lacks. Both columns include them."));
  }
  if (all_billed)
    add(absl::StrCat("The input that was really billed comes to ", Money(logged_dollars), " at these prices."));
  return notes;
}

std::string LedgerTable(const std::vector<Ledger>& ledgers, bool by_call) {
  if (ledgers.size() == 1) return (by_call ? CallRows(ledgers[0]) : ConversationRows(ledgers)) + TotalRows(ledgers[0]);
  return absl::StrCat(ConversationRows(ledgers), ledgers[0].name, "\n", TotalRows(ledgers[0]), "\n", ledgers[1].name,
                      "\n", TotalRows(ledgers[1]));
}

std::string LedgerJson(const std::vector<Ledger>& ledgers) {
  Json all = Json::Array();
  for (const Ledger& ledger : ledgers) all.items.push_back(OneJson(ledger));
  return (ledgers.size() == 1 ? all.items[0] : all).Dump() + "\n";
}

}  // namespace contextd
