#include "service/engine/manage/agents.h"

#include "base/fingerprint.h"
#include "memory/rows.h"
#include "memory/store/tables/agents.h"
#include "memory/store/tables/answers.h"
#include "memory/store/tables/sessions.h"
#include "service/engine/checks.h"

namespace contextd {
namespace {

// A compiled agent holds its definition, its tools and perhaps their index.
constexpr size_t kExpansion = 6;
constexpr size_t kAgentBytes = 2048;

int64_t DefinitionFingerprint(const v1::Agent& definition) { return static_cast<int64_t>(Fingerprint(definition) | 1); }

std::string CacheKey(const std::string& tenant, int64_t fingerprint) { return absl::StrCat(tenant, "\n", fingerprint); }

v1::AgentInfo FileInfo(const std::string& id) {
  v1::AgentInfo info;
  info.set_agent_id(id);
  info.set_version(1);
  info.set_from_file(true);
  return info;
}

void PrepareIndexes(const Agent& agent, Worker& worker) {
  if (agent.tools().size() > TextSearch::kOnTheSpot) worker.Embed(agent.router());
  if (!agent.guidance().empty()) worker.Embed(agent.guidance().index());
}

// Refuses to take the background of `id` away while another agent shares it.
absl::Status CheckUnshared(Transaction& txn, const std::string& tenant, const std::string& id) {
  const absl::StatusOr<v1::GetAgentResponse> owner = ReadAgent(txn, tenant, id);
  if (!owner.ok() || !owner->agent().has_background()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<v1::AgentInfo> all, ReadAgentsAfter(txn, tenant, "", kNewest));
  for (const v1::AgentInfo& info : all) {
    ASSIGN_OR_RETURN(const v1::GetAgentResponse other, ReadAgent(txn, tenant, info.agent_id()));
    if (other.agent().background_agent_id() != id) continue;
    return absl::FailedPreconditionError(absl::StrCat("agent \"", info.agent_id(), "\" takes its background from \"",
                                                      id, "\"; change or delete it first"));
  }
  return absl::OkStatus();
}

}  // namespace

Agents::Agents(Store& store, const Catalog& catalog, Worker& worker, ById from_files, size_t cache_bytes)
    : store_(store), catalog_(catalog), worker_(worker), from_files_(std::move(from_files)), compiled_(cache_bytes) {
  for (const auto& [id, agent] : from_files_) PrepareIndexes(*agent, worker_);
}

absl::StatusOr<std::shared_ptr<const Agent>> Agents::Compile(const std::string& tenant, const v1::Agent& definition) {
  const std::string key = CacheKey(tenant, DefinitionFingerprint(definition));
  if (std::shared_ptr<const Agent> known = compiled_.Get(key)) return known;
  ASSIGN_OR_RETURN(std::shared_ptr<const Agent> agent, Agent::Compile(definition, catalog_));
  PrepareIndexes(*agent, worker_);
  compiled_.Put(key, agent, kAgentBytes + (kExpansion * definition.ByteSizeLong()));
  return agent;
}

absl::StatusOr<Agents::Resolved> Agents::Resolve(Transaction& txn, const std::string& tenant, const std::string& id,
                                                 std::shared_ptr<const Agent> carried) {
  ASSIGN_OR_RETURN(std::shared_ptr<const Agent> agent, carried ? std::move(carried) : Find(txn, tenant, id));
  const v1::Agent& definition = agent->definition();
  if (!definition.has_background_agent_id()) return Resolved{agent, agent};
  ASSIGN_OR_RETURN(auto owner,
                   Within("agent.background_agent_id", Find(txn, tenant, definition.background_agent_id())));
  if (!owner->definition().has_background())
    return Invalid("agent.background_agent_id: \"", definition.background_agent_id(),
                   "\" has no background of its own");
  return Resolved{std::move(agent), std::move(owner)};
}

absl::StatusOr<std::shared_ptr<const Agent>> Agents::Find(Transaction& txn, const std::string& tenant,
                                                          const std::string& id) {
  RETURN_IF_ERROR(CheckId(id, "agent_id"));
  if (const auto file = from_files_.find(id); file != from_files_.end()) return file->second;
  ASSIGN_OR_RETURN(const int64_t fingerprint, ReadAgentFingerprint(txn, tenant, id));
  if (std::shared_ptr<const Agent> known = compiled_.Get(CacheKey(tenant, fingerprint))) return known;
  ASSIGN_OR_RETURN(const v1::GetAgentResponse stored, ReadAgent(txn, tenant, id));
  return Compile(tenant, stored.agent());
}

absl::Status Agents::CheckChangeable(const std::string& id) const {
  RETURN_IF_ERROR(CheckId(id, "agent_id"));
  if (!from_files_.contains(id)) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("agent \"", id, "\" comes from --agents_dir; change its file and restart"));
}

absl::StatusOr<v1::PutAgentResponse> Agents::Put(CallContext& call, const v1::PutAgentRequest& request) {
  RETURN_IF_ERROR(CheckChangeable(request.agent_id()));
  if (request.agent().background_agent_id() == request.agent_id())
    return Invalid("agent.background_agent_id: names the agent itself; set background");
  ASSIGN_OR_RETURN(const std::shared_ptr<const Agent> agent, Compile(call.tenant(), request.agent()));
  RETURN_IF_ERROR(store_.Read(call, [&](Transaction& txn) { return Resolve(txn, call.tenant(), "", agent).status(); }));
  const int64_t fingerprint = DefinitionFingerprint(request.agent());
  ASSIGN_OR_RETURN(const int64_t version, store_.Change(call, [&](Transaction& txn) -> absl::StatusOr<int64_t> {
    if (!request.agent().has_background()) RETURN_IF_ERROR(CheckUnshared(txn, call.tenant(), request.agent_id()));
    return WriteAgent(txn, call.tenant(), request.agent_id(), request.agent(), fingerprint);
  }));
  v1::PutAgentResponse reply;
  reply.set_version(version);
  return reply;
}

absl::StatusOr<v1::GetAgentResponse> Agents::Get(CallContext& call, const v1::GetAgentRequest& request) {
  RETURN_IF_ERROR(CheckId(request.agent_id(), "agent_id"));
  const auto file = from_files_.find(request.agent_id());
  if (file == from_files_.end())
    return store_.Fetch(call, [&](Transaction& txn) { return ReadAgent(txn, call.tenant(), request.agent_id()); });
  v1::GetAgentResponse reply;
  *reply.mutable_agent() = file->second->definition();
  *reply.mutable_info() = FileInfo(file->first);
  return reply;
}

absl::StatusOr<v1::ListAgentsResponse> Agents::List(CallContext& call, const v1::ListAgentsRequest& request) {
  ASSIGN_OR_RETURN(const Page page, ReadPage(request.page_size(), request.page_token(), 1));
  ASSIGN_OR_RETURN(const std::vector<v1::AgentInfo> stored, store_.Fetch(call, [&](Transaction& txn) {
    return ReadAgentsAfter(txn, call.tenant(), page.after[0], page.size + 1);
  }));
  std::map<std::string, v1::AgentInfo> agents;
  for (const v1::AgentInfo& info : stored) agents[info.agent_id()] = info;
  for (auto file = from_files_.upper_bound(page.after[0]); file != from_files_.end(); ++file)
    agents[file->first] = FileInfo(file->first);
  v1::ListAgentsResponse reply;
  for (const auto& [id, info] : agents) {
    if (reply.agents_size() == page.size) {
      reply.set_next_page_token(PageToken({reply.agents().rbegin()->agent_id()}));
      break;
    }
    *reply.add_agents() = info;
  }
  return reply;
}

absl::StatusOr<v1::DeleteAgentResponse> Agents::Delete(CallContext& call, const v1::DeleteAgentRequest& request) {
  RETURN_IF_ERROR(CheckChangeable(request.agent_id()));
  RETURN_IF_ERROR(store_.Write(call, [&](Transaction& txn) -> absl::Status {
    RETURN_IF_ERROR(CheckUnshared(txn, call.tenant(), request.agent_id()));
    return DeleteAgentRow(txn, call.tenant(), request.agent_id());
  }));
  return v1::DeleteAgentResponse();
}

absl::StatusOr<v1::ClearAnswerCacheResponse> Agents::ClearAnswers(CallContext& call,
                                                                  const v1::ClearAnswerCacheRequest& request) {
  RETURN_IF_ERROR(CheckOptionalId(request.agent_id(), "agent_id"));
  RETURN_IF_ERROR(CheckOptionalId(request.user_id(), "user_id"));
  ASSIGN_OR_RETURN(const int64_t answers, store_.Change(call, [&](Transaction& txn) {
    return DeleteAnswers(txn, {call.tenant(), request.user_id()}, request.agent_id());
  }));
  v1::ClearAnswerCacheResponse reply;
  reply.set_answers(answers);
  return reply;
}

}  // namespace contextd
