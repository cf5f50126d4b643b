#include "service/cli/replay/ledger_text.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "base/json.h"
#include "base/status.h"
#include "retrieval/text/blocks.h"

namespace contextd {
namespace {

std::string CallRows(const ReplayLedger& ledger) {
  const size_t slots = ledger.Slots();
  std::string table = "call";
  for (size_t i = 0; i < slots; ++i) absl::StrAppendFormat(&table, "%10s", ReplayLedger::kSlotNames[i]);
  absl::StrAppendFormat(&table, "%10s%10s%10s\n", "sent", "cached", "whole");
  int number = 0;
  for (const ReplayLedger::Conversation& conversation : ledger.conversations) {
    for (const ReplayLedger::Call& call : conversation.calls) {
      absl::StrAppendFormat(&table, "%4d", ++number);
      for (size_t i = 0; i < slots; ++i) absl::StrAppendFormat(&table, "%10s", Grouped(call.slots[i]));
      absl::StrAppendFormat(&table, "%10s%10s%10s%s\n", Grouped(call.sent.tokens), Grouped(call.sent.cached),
                            Grouped(call.whole.tokens), call.folds > 0 ? "  fold" : "");
    }
    table += "\n";
  }
  return table;
}

std::string ConversationRows(const std::vector<ReplayLedger>& ledgers) {
  std::string table;
  if (ledgers.size() > 1) absl::StrAppendFormat(&table, "%7s%-42s %s\n", "", ledgers[0].name, ledgers[1].name);
  table += "calls";
  for (size_t i = 0; i < ledgers.size(); ++i)
    absl::StrAppendFormat(&table, "%13s%7s%6s%8s%9s", "tokens sent", "share", "cost", "cached", "folds  ");
  table += "transcript\n";
  for (size_t at = 0; at < ledgers[0].conversations.size(); ++at) {
    absl::StrAppendFormat(&table, "%5d", ledgers[0].conversations[at].totals.calls);
    for (const ReplayLedger& ledger : ledgers) {
      const ReplayLedger::Totals& totals = ledger.conversations[at].totals;
      absl::StrAppendFormat(&table, "%13s%6.0f%%%5.0f%%%7.0f%%%7d  ", Grouped(totals.sent.tokens),
                            100 * totals.TokenRatio(), 100 * totals.CostRatio(),
                            100 * Ratio(totals.sent.cached, totals.sent.tokens), totals.folds);
    }
    absl::StrAppend(&table, ledgers[0].conversations[at].name, "\n");
  }
  return table + "\n";
}

std::string TotalRows(const ReplayLedger& ledger) {
  const ReplayLedger::Totals& totals = ledger.totals;
  const std::optional<double> billed = totals.BilledRatio();
  // What the agent really paid comes first, since it compacts its history too.
  const auto row = [&](absl::string_view name, auto cell, absl::string_view to_bill, absl::string_view to_whole) {
    std::string line = absl::StrFormat("%-22s%12s", name, cell(totals.sent));
    if (billed) absl::StrAppendFormat(&line, "%15s%8s", cell(totals.billed), to_bill);
    absl::StrAppendFormat(&line, "%15s%8s", cell(totals.whole), to_whole);
    return absl::StrCat(absl::StripTrailingAsciiWhitespace(line), "\n");
  };
  const auto heading = [&](const ReplayLedger::Bill& bill) {
    return &bill == &totals.sent ? "contextd" : &bill == &totals.billed ? "as billed" : "whole history";
  };
  const auto tokens = [](const ReplayLedger::Bill& bill) { return Grouped(bill.tokens); };
  const auto hits = [](const ReplayLedger::Bill& bill) { return Percent(Ratio(bill.cached, bill.tokens)); };
  const auto cost = [&](const ReplayLedger::Bill& bill) {
    return totals.unpriced == 0 ? Money(bill.dollars) : Grouped(static_cast<int64_t>(bill.cost));
  };
  std::string table = absl::StrCat(row(absl::StrCat("calls ", totals.calls, ", folds ", totals.folds), heading, "", ""),
                                   row("input tokens", tokens, Percent(Ratio(totals.sent.tokens, totals.billed.tokens)),
                                       Percent(totals.TokenRatio())),
                                   row("cache hits", hits, "", ""),
                                   row(totals.unpriced == 0 ? "cost" : "cost, in input tokens", cost,
                                       Percent(billed.value_or(0)), Percent(totals.CostRatio())));
  for (const std::string& note : ModelledNotes(ledger)) absl::StrAppend(&table, note, "\n");
  for (const auto& [code, warning] : ledger.warnings) absl::StrAppend(&table, "warning, ", warning, "\n");
  for (const ReplayLedger::Conversation& conversation : ledger.conversations) {
    for (const std::string& lost : conversation.lost)
      absl::StrAppend(&table, "lost, ", conversation.name, ": ", Quoted(lost), "\n");
  }
  return table;
}

Json TotalsJson(const ReplayLedger::Totals& totals) {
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
      .Add("billed_ratio", totals.BilledRatio() ? decimal(totals.BilledRatio().value_or(0)) : Json{})
      .Add("billed_dollars", totals.BilledRatio() && totals.unpriced == 0 ? decimal(totals.billed.dollars) : Json{})
      .Add("calls_left_out", Json::Number(totals.left_out))
      .Add("cache_expiries", Json::Number(totals.expiries));
}

Json OneJson(const ReplayLedger& ledger) {
  Json calls = Json::Array();
  Json conversations = Json::Array();
  for (const ReplayLedger::Conversation& conversation : ledger.conversations) {
    Json lost = Json::Array();
    for (const std::string& text : conversation.lost) lost.items.push_back(Json::String(text));
    conversations.items.emplace_back(TotalsJson(conversation.totals))
        .Add("name", Json::String(conversation.name))
        .Add("model", Json::String(conversation.pricing.model))
        .Add("lost", std::move(lost));
    for (const ReplayLedger::Call& call : conversation.calls) {
      Json slots = Json::Object();
      for (size_t i = 0; i < call.slots.size(); ++i)
        slots.Add(ReplayLedger::kSlotNames[i], Json::Number(call.slots[i]));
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

std::string Percent(double ratio) { return absl::StrFormat("%.0f%%", 100 * ratio); }

std::string Money(double dollars) { return absl::StrFormat("$%.*f", dollars < 1 ? 4 : 2, dollars); }

std::vector<std::string> ModelledNotes(const ReplayLedger& ledger) {
  std::vector<std::string> notes = {
      "Modelled: input only, with the recorded replies and nothing read again after a fold."};
  const auto add = [&](std::string note) {
    if (std::ranges::count(notes, note) == 0) notes.push_back(std::move(note));
  };
  int untimed = 0;
  int unlogged = 0;
  ReplayLedger::Totals billed;
  for (const ReplayLedger::Conversation& conversation : ledger.conversations) {
    const Pricing& pricing = conversation.pricing;
    add(absl::StrFormat("Profile %s on %s: %s; a cache read is %g of that, a write %g.", pricing.profile,
                        OneLine(pricing.model),
                        pricing.input_price ? absl::StrFormat("$%g a million tokens", *pricing.input_price)
                                            : "no known price (give --price)",
                        pricing.read_price, pricing.write_price));
    if (conversation.outgrows)
      add(absl::StrCat("The whole history outgrows the window of ", OneLine(pricing.model),
                       ", and is priced up to that."));
    if (conversation.totals.left_out > 0) {
      add(absl::StrCat("Left out of ", OneLine(conversation.name), ": ", conversation.totals.left_out, " of its ",
                       conversation.totals.left_out + conversation.totals.calls,
                       " calls, which were taken back or are a sub-agent's."));
    }
    untimed += pricing.timed ? 0 : 1;
    unlogged = std::max(unlogged, pricing.unlogged_tokens);
    if (conversation.totals.BilledRatio()) billed.Add(conversation.totals);
  }
  add(untimed == std::ssize(ledger.conversations)
          ? "No times are recorded, so the cache never expires."
          : absl::StrCat("Recorded pauses that outlast the cache: ", ledger.totals.expiries, "."));
  if (unlogged > 0) {
    add(absl::StrCat("A first bill shows ", ledger.conversations.size() > 1 ? "up to " : "", Grouped(unlogged),
                     " tokens of prompt and tools that the log lacks. The estimates include them."));
  }
  if (const std::optional<double> ratio = billed.BilledRatio(); ratio && billed.calls < ledger.totals.calls)
    notes.insert(notes.begin(), absl::StrCat("The ", billed.calls, " calls whose log has its bill would have cost ",
                                             Percent(*ratio), " of that bill."));
  return notes;
}

std::string LedgerTable(const std::vector<ReplayLedger>& ledgers, bool by_call) {
  if (ledgers.size() == 1) return (by_call ? CallRows(ledgers[0]) : ConversationRows(ledgers)) + TotalRows(ledgers[0]);
  return absl::StrCat(ConversationRows(ledgers), ledgers[0].name, "\n", TotalRows(ledgers[0]), "\n", ledgers[1].name,
                      "\n", TotalRows(ledgers[1]));
}

std::string LedgerJson(const std::vector<ReplayLedger>& ledgers) {
  Json all = Json::Array();
  for (const ReplayLedger& ledger : ledgers) all.items.push_back(OneJson(ledger));
  return (ledgers.size() == 1 ? all.items[0] : all).Dump() + "\n";
}

}  // namespace contextd
