#include "service/cli/commands/savings.h"

#include <iostream>

#include "absl/strings/str_format.h"
#include "base/status.h"
#include "contextd/v1/audit.pb.h"
#include "service/cli/local.h"
#include "service/cli/printing.h"
#include "service/engine/ledger/account.h"

namespace contextd {
namespace {

std::string Money(int64_t cost, const v1::Savings& row) {
  return row.has_input_price() ? absl::StrFormat("$%.4f", Dollars(cost, row)) : "no price";
}

// Shadow mode saves nothing, so it is left out.
std::string Total(const v1::GetSavingsResponse& savings) {
  v1::Savings sum;
  int64_t unpriced = 0;
  double with = 0;
  double without = 0;
  for (const v1::Savings& row : savings.rows()) {
    if (row.shadow()) continue;
    Add(row, 1, sum);
    unpriced += row.has_input_price() ? 0 : row.calls();
    with += Dollars(row.cost(), row);
    without += Dollars(row.cost_without(), row);
  }
  if (sum.calls() == 0) return "";
  const std::string money = absl::StrFormat("$%.4f in place of $%.4f, a %s of $%.4f. ", with, without,
                                            with > without ? "loss" : "saving", std::abs(without - with));
  return absl::StrFormat("In all: %sOf %s calls, %s are billed and %s estimated; %s have no price.\n",
                         unpriced < sum.calls() ? money : "", Grouped(sum.calls()), Grouped(sum.billed_calls()),
                         Grouped(sum.calls() - sum.billed_calls()), Grouped(unpriced));
}

std::string Compared(const v1::Holdout& holdout) {
  std::vector<std::vector<std::string>> rows = {{"", "edited", "held out", "change", "95% interval", ""}};
  const auto percent = [](double share) { return absl::StrFormat("%+.0f%%", 100 * share); };
  for (const v1::Comparison& each : holdout.comparisons()) {
    const bool told = each.verdict() != v1::VERDICT_TOO_LITTLE;
    rows.push_back({each.measure(), absl::StrFormat("%.4g", each.edited()), absl::StrFormat("%.4g", each.held_out()),
                    told ? percent(each.change()) : "",
                    told ? absl::StrCat(percent(each.low()), " to ", percent(each.high())) : "",
                    !told                                   ? "too little to tell"
                    : each.verdict() == v1::VERDICT_UNCLEAR ? "no clear difference"
                    : each.verdict() == v1::VERDICT_LOWER   ? "lower"
                                                            : "higher"});
  }
  return absl::StrCat("\nFrom real bills: ", Grouped(holdout.edited_sessions()), " sessions were edited, and ",
                      Grouped(holdout.held_out_sessions()), " held out.\n", Table(rows));
}

std::string Describe(const v1::GetSavingsResponse& savings) {
  if (savings.rows().empty()) return "There was no call in these days.\n";
  std::vector<std::vector<std::string>> rows = {
      {"day", "model", "agent", "calls", "billed", "tokens", "without", "cost", "without", "saved"}};
  for (const v1::Savings& row : savings.rows()) {
    const bool unbilled = row.billed_calls() < row.calls();
    const bool differs = row.tokens() != row.tokens_without() || row.cost() != row.cost_without();
    const std::string with = unbilled || (differs && row.shadow()) ? "~" : "";
    const std::string without = unbilled || (differs && !row.shadow()) ? "~" : "";
    const double saved =
        row.cost_without() == 0 ? 0 : 1 - (static_cast<double>(row.cost()) / static_cast<double>(row.cost_without()));
    rows.push_back({row.day(), row.model(),
                    (row.agent_id().empty() ? "-" : row.agent_id()) + (row.shadow() ? " (shadow)" : ""),
                    Grouped(row.calls()), Grouped(row.billed_calls()), with + Grouped(row.tokens()),
                    without + Grouped(row.tokens_without()), with + Money(row.cost(), row),
                    without + Money(row.cost_without(), row), absl::StrFormat("%.0f%%", 100 * saved)});
  }
  return Table(rows) + Total(savings) +
         "Input only, at list prices. \"billed\" counts the calls whose provider reported usage.\n"
         "~ marks an estimate: of the body that did not go out, or of a call with no usage.\n" +
         (savings.has_holdout() ? Compared(savings.holdout()) : "");
}

}  // namespace

absl::Status PrintSavings(const SavingsOptions& options) {
  v1::GetSavingsRequest request;
  request.set_days(options.days);
  ASSIGN_OR_RETURN(const std::unique_ptr<Local> local, Local::Open(options.server));
  ASSIGN_OR_RETURN(const auto savings, local->client().Call<v1::GetSavingsResponse>(request));
  ASSIGN_OR_RETURN(const std::string json, options.json ? ToJson(savings) : "");
  std::cout << (options.json ? json + "\n" : Describe(savings));
  return absl::OkStatus();
}

}  // namespace contextd
