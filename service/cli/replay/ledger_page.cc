#include "service/cli/replay/ledger_page.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "service/cli/replay/ledger_text.h"

namespace contextd {
namespace {

constexpr absl::string_view kHead =
#include "service/cli/replay/ledger_page.html.inc"
    ;
// Up to this many bars have gaps between them.
constexpr size_t kRoomy = 80;

// Safe in an element and in a quoted attribute.
std::string Escaped(absl::string_view text) {
  return absl::StrReplaceAll(text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

std::string CacheHits(const ReplayLedger::Totals& totals) {
  return Percent(Ratio(totals.sent.cached, totals.sent.tokens));
}

std::string Segment(absl::string_view kind, double share) {
  return share > 0 ? absl::StrFormat(R"(<div class="%s" style="height:%.2f%%"></div>)", kind, 100 * share) : "";
}

std::string Overview(const std::vector<ReplayLedger>& ledgers) {
  std::string html =
      R"(<table><tr><th class="text">agent<th>calls<th>folds<th>tokens sent<th>sending everything<th>share<th>cost<th>cache hits)";
  std::string warnings;
  for (const ReplayLedger& ledger : ledgers) {
    const ReplayLedger::Totals& totals = ledger.totals;
    absl::StrAppendFormat(&html, R"(<tr><td class="text">%s<td>%d<td>%d<td>%s<td>%s<td>%s<td>%s<td>%s)",
                          Escaped(ledger.name), totals.calls, totals.folds, Grouped(totals.sent.tokens),
                          Grouped(totals.whole.tokens), Percent(totals.TokenRatio()), Percent(totals.CostRatio()),
                          CacheHits(totals));
    if (const std::optional<double> billed = totals.BilledRatio())
      absl::StrAppend(&warnings, "<p>", Escaped(ledger.name), ": ", Percent(*billed),
                      " of what was really billed.</p>");
    if (totals.unpriced == 0)
      absl::StrAppend(&warnings, "<p>", Escaped(ledger.name), ": ", Money(totals.sent.dollars), ", against ",
                      Money(totals.whole.dollars), " for sending everything.</p>");
    absl::StrAppend(&warnings, "<p>", Escaped(absl::StrJoin(ModelledNotes(ledger), " ")), "</p>");
    for (const auto& [code, warning] : ledger.warnings)
      absl::StrAppend(&warnings, "<p>Warning, ", Escaped(ledger.name), ", ", Escaped(warning), "</p>");
  }
  absl::StrAppend(&html, "</table>", warnings, R"(<div class="legend">)");
  for (const absl::string_view slot : ReplayLedger::kSlotNames)
    absl::StrAppendFormat(&html, R"(<span><i class="%s"></i>%s</span>)", slot, slot);
  return html + R"(<span><i class="cached"></i>share cached</span><span><i class="fold"></i>fold</span></div>)";
}

// `top` is the height of the chart, in tokens.
std::string Chart(const ReplayLedger::Conversation& conversation, int64_t top) {
  std::string bars;
  std::string rows;
  int number = 0;
  for (const ReplayLedger::Call& call : conversation.calls) {
    std::string stack;
    std::string slots;
    for (size_t i = 0; i < call.slots.size(); ++i) {
      stack += Segment(ReplayLedger::kSlotNames[i], Ratio(call.slots[i], top));
      if (call.slots[i] > 0) absl::StrAppend(&slots, "\n", ReplayLedger::kSlotNames[i], " ", Grouped(call.slots[i]));
    }
    absl::StrAppendFormat(
        &bars,
        R"(<div class="call" title="Call %d: %s%s"><div class="stack">%s</div><div class="strip">%s</div><div class="mark%s"></div></div>)",
        ++number, Escaped(call.cause), slots, stack, Segment("cached", Ratio(call.sent.cached, call.sent.tokens)),
        call.folds > 0 ? " fold" : "");
    absl::StrAppendFormat(&rows, R"(<tr><td>%d<td>%s<td>%s<td>%s<td>%s<td class="text">%s)", number,
                          Grouped(call.sent.tokens), Grouped(call.sent.cached), Grouped(call.whole.tokens),
                          call.folds > 0 ? "fold" : "", Escaped(call.cause));
  }
  return absl::StrFormat(
      R"(<div class="scale">%s tokens</div><div class="chart%s">%s</div><details><summary>Each call</summary>)"
      R"(<table><tr><th>call<th>sent<th>cached<th>everything<th><th class="text">after%s</table></details>)",
      Grouped(top), conversation.calls.size() <= kRoomy ? " roomy" : "", bars, rows);
}

}  // namespace

std::string LedgerPage(const std::vector<ReplayLedger>& ledgers) {
  std::string html = absl::StrCat(kHead, Overview(ledgers));
  for (size_t at = 0; at < ledgers[0].conversations.size(); ++at) {
    int64_t top = 0;  // One scale for both agents.
    for (const ReplayLedger& ledger : ledgers) {
      for (const ReplayLedger::Call& call : ledger.conversations[at].calls) top = std::max(top, call.sent.tokens);
    }
    absl::StrAppend(&html, "\n<h2>", Escaped(ledgers[0].conversations[at].name), R"(</h2><div class="agents">)");
    for (const ReplayLedger& ledger : ledgers) {
      const ReplayLedger::Conversation& conversation = ledger.conversations[at];
      absl::StrAppendFormat(&html, "<div><p>%s%s of the tokens, %s of the cost, %s cached</p>%s",
                            ledgers.size() > 1 ? "<b>" + Escaped(ledger.name) + "</b><br>" : "",
                            Percent(conversation.totals.TokenRatio()), Percent(conversation.totals.CostRatio()),
                            CacheHits(conversation.totals), Chart(conversation, top));
      for (const std::string& lost : conversation.lost)
        absl::StrAppend(&html, R"(<p class="lost">Lost: )", Escaped(lost), "</p>");
      html += "</div>";
    }
    html += "</div>";
  }
  return html + "\n</html>\n";
}

}  // namespace contextd
