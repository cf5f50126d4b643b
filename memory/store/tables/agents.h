#pragma once

#include <optional>
#include <string>
#include <vector>

#include "contextd/v1/agent.pb.h"
#include "memory/store/store.h"

namespace contextd {

// Returns the agent's version, which rises unless `fingerprint` is the stored one.
absl::StatusOr<int64_t> WriteAgent(Transaction& txn, absl::string_view tenant, absl::string_view id,
                                   const v1::Agent& agent, int64_t fingerprint);

// These three are NOT_FOUND for an unknown agent.
absl::StatusOr<v1::GetAgentResponse> ReadAgent(Transaction& txn, absl::string_view tenant, absl::string_view id);
absl::StatusOr<int64_t> ReadAgentFingerprint(Transaction& txn, absl::string_view tenant, absl::string_view id);
absl::Status DeleteAgentRow(Transaction& txn, absl::string_view tenant, absl::string_view id);

absl::StatusOr<std::vector<v1::AgentInfo>> ReadAgentsAfter(Transaction& txn, absl::string_view tenant,
                                                           absl::string_view id, int64_t limit);

}  // namespace contextd
