#pragma once

#include <map>
#include <memory>
#include <string>

#include "base/lru_cache.h"
#include "memory/background/worker.h"
#include "memory/store/store.h"
#include "service/agent/agent.h"

namespace contextd {

// Each tenant's agents, and those from files, which every tenant sees and none can change. Thread-safe.
class Agents {
 public:
  using ById = std::map<std::string, std::shared_ptr<const Agent>>;

  Agents(Store& store, const Catalog& catalog, Worker& worker, ById from_files, size_t cache_bytes);

  struct Resolved {
    const std::string& background() const { return background_owner->definition().background(); }

    std::shared_ptr<const Agent> agent;
    // The agent itself, unless it shares another's.
    std::shared_ptr<const Agent> background_owner;
  };

  // The agent that a request carries, or null if it names one. It may be slow, so it comes before any transaction.
  template <typename Request>
  absl::StatusOr<std::shared_ptr<const Agent>> Carried(const std::string& tenant, const Request& request) {
    return request.has_agent_id() ? nullptr : Compile(tenant, request.agent());
  }
  // `carried` or, if that is null, the agent with this id.
  absl::StatusOr<Resolved> Resolve(Transaction& txn, const std::string& tenant, const std::string& id,
                                   std::shared_ptr<const Agent> carried);
  // Both, in a transaction of its own.
  template <typename Request>
  absl::StatusOr<Resolved> Resolve(const CallContext& call, const Request& request) {
    const std::string& tenant = call.tenant();
    ASSIGN_OR_RETURN(const std::shared_ptr<const Agent> carried, Carried(tenant, request));
    return store_.Fetch(call, [&](Transaction& txn) { return Resolve(txn, tenant, request.agent_id(), carried); });
  }

  absl::StatusOr<v1::PutAgentResponse> Put(CallContext& call, const v1::PutAgentRequest& request);
  absl::StatusOr<v1::GetAgentResponse> Get(CallContext& call, const v1::GetAgentRequest& request);
  absl::StatusOr<v1::ListAgentsResponse> List(CallContext& call, const v1::ListAgentsRequest& request);
  absl::StatusOr<v1::DeleteAgentResponse> Delete(CallContext& call, const v1::DeleteAgentRequest& request);
  absl::StatusOr<v1::ClearAnswerCacheResponse> ClearAnswers(CallContext& call,
                                                            const v1::ClearAnswerCacheRequest& request);

 private:
  absl::StatusOr<std::shared_ptr<const Agent>> Compile(const std::string& tenant, const v1::Agent& definition);
  absl::StatusOr<std::shared_ptr<const Agent>> Find(Transaction& txn, const std::string& tenant, const std::string& id);
  absl::Status CheckChangeable(const std::string& id) const;

  Store& store_;
  const Catalog& catalog_;
  Worker& worker_;
  const ById from_files_;
  LruCache<const Agent> compiled_;  // By tenant and content.
};

}  // namespace contextd
