#pragma once

#include "contextd/v1/audit.pb.h"
#include "retrieval/models/embedder.h"
#include "retrieval/models/reranker.h"
#include "service/engine/manage/agents.h"

namespace contextd {

// Audits an agent by assembling requests for it in memory. Thread-safe.
class Audits {
 public:
  // Either model may be null.
  Audits(const Catalog& catalog, Agents& agents, TextSearch& texts, const Embedder* embedder, const Reranker* reranker)
      : catalog_(catalog), agents_(agents), texts_(texts), embedder_(embedder), reranker_(reranker) {}

  absl::StatusOr<v1::AuditAgentResponse> Audit(CallContext& call, const v1::AuditAgentRequest& request);
  absl::StatusOr<v1::GetModelResponse> GetModel(CallContext& call, const v1::GetModelRequest& request);

 private:
  const Catalog& catalog_;
  Agents& agents_;
  TextSearch& texts_;
  const Embedder* const embedder_;
  const Reranker* const reranker_;
};

}  // namespace contextd
