#include "memory/store/tables/savings.h"

#include "base/status.h"

namespace contextd {

absl::Status AddSavings(Transaction& txn, const std::string& tenant, const v1::Savings& more) {
  return txn.Run(
      "INSERT INTO savings VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) "
      "ON CONFLICT (tenant, day, model, agent_id, shadow) DO UPDATE SET calls = savings.calls + $6, "
      "billed_calls = savings.billed_calls + $7, tokens = savings.tokens + $8, "
      "tokens_without = savings.tokens_without + $9, cost = savings.cost + $10, cost_without = savings.cost_without + "
      "$11",
      {tenant, more.day(), more.model(), more.agent_id(), int64_t{more.shadow() ? 1 : 0}, more.calls(),
       more.billed_calls(), more.tokens(), more.tokens_without(), more.cost(), more.cost_without()});
}

absl::StatusOr<v1::GetSavingsResponse> ReadSavings(Transaction& txn, const std::string& tenant,
                                                   const std::string& first_day) {
  v1::GetSavingsResponse all;
  RETURN_IF_ERROR(
      txn.Query("SELECT day, model, agent_id, shadow, calls, billed_calls, tokens, tokens_without, cost, cost_without "
                "FROM savings "
                "WHERE tenant = $1 AND day >= $2 ORDER BY day, model, agent_id, shadow",
                {tenant, first_day}, [&](const Row& row) {
                  v1::Savings& savings = *all.add_rows();
                  savings.set_day(row.Text(0));
                  savings.set_model(row.Text(1));
                  savings.set_agent_id(row.Text(2));
                  savings.set_shadow(row.Int(3) != 0);
                  savings.set_calls(row.Int(4));
                  savings.set_billed_calls(row.Int(5));
                  savings.set_tokens(row.Int(6));
                  savings.set_tokens_without(row.Int(7));
                  savings.set_cost(row.Int(8));
                  savings.set_cost_without(row.Int(9));
                  return absl::OkStatus();
                }));
  return all;
}

}  // namespace contextd
