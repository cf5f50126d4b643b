#include "memory/store/tables/agents.h"

namespace contextd {
namespace {

absl::Status Missing(absl::string_view id) {
  return absl::NotFoundError(absl::StrCat("there is no agent \"", id, "\"; create it with PutAgent"));
}

}  // namespace

absl::StatusOr<int64_t> WriteAgent(Transaction& txn, absl::string_view tenant, absl::string_view id,
                                   const v1::Agent& agent, int64_t fingerprint) {
  return txn.Number(
      "INSERT INTO agents VALUES ($1, $2, 1, $3, $4) ON CONFLICT (tenant, agent_id) DO UPDATE SET "
      "version = agents.version + CASE WHEN agents.fingerprint = $3 THEN 0 ELSE 1 END, fingerprint = $3, body = $4 "
      "RETURNING version",
      {tenant, id, fingerprint, Blob{agent.SerializeAsString()}});
}

absl::StatusOr<v1::GetAgentResponse> ReadAgent(Transaction& txn, absl::string_view tenant, absl::string_view id) {
  v1::GetAgentResponse found;
  RETURN_IF_ERROR(txn.Query("SELECT version, body FROM agents WHERE tenant = $1 AND agent_id = $2", {tenant, id},
                            [&](const Row& row) {
                              found.mutable_info()->set_agent_id(std::string(id));
                              found.mutable_info()->set_version(row.Int(0));
                              return row.Parse(1, *found.mutable_agent());
                            }));
  if (!found.has_info()) return Missing(id);
  return found;
}

absl::StatusOr<int64_t> ReadAgentFingerprint(Transaction& txn, absl::string_view tenant, absl::string_view id) {
  ASSIGN_OR_RETURN(const int64_t fingerprint,
                   txn.Number("SELECT fingerprint FROM agents WHERE tenant = $1 AND agent_id = $2", {tenant, id}));
  if (fingerprint == 0) return Missing(id);
  return fingerprint;
}

absl::Status DeleteAgentRow(Transaction& txn, absl::string_view tenant, absl::string_view id) {
  ASSIGN_OR_RETURN(const int64_t deleted,
                   txn.Number("DELETE FROM agents WHERE tenant = $1 AND agent_id = $2 RETURNING 1", {tenant, id}));
  return deleted == 0 ? Missing(id) : absl::OkStatus();
}

absl::StatusOr<std::vector<v1::AgentInfo>> ReadAgentsAfter(Transaction& txn, absl::string_view tenant,
                                                           absl::string_view id, int64_t limit) {
  std::vector<v1::AgentInfo> agents;
  RETURN_IF_ERROR(
      txn.Query("SELECT agent_id, version FROM agents WHERE tenant = $1 AND agent_id > $2 ORDER BY agent_id LIMIT $3",
                {tenant, id, limit}, [&](const Row& row) {
                  agents.emplace_back().set_agent_id(row.Text(0));
                  agents.back().set_version(row.Int(1));
                  return absl::OkStatus();
                }));
  return agents;
}

}  // namespace contextd
