#pragma once

#include "contextd/v1/calls.pb.h"
#include "memory/store/store.h"
#include "service/agent/catalog.h"
#include "service/engine/manage/agents.h"

namespace contextd {

// The RPCs that read a session's past calls. Thread-safe.
class Calls {
 public:
  Calls(Store& store, const Catalog& catalog, Agents& agents) : store_(store), catalog_(catalog), agents_(agents) {}

  absl::StatusOr<v1::ListCallsResponse> List(CallContext& call, const v1::ListCallsRequest& request);
  absl::StatusOr<v1::GetCallResponse> Get(CallContext& call, const v1::GetCallRequest& request);
  absl::StatusOr<v1::ExplainPhraseResponse> Explain(CallContext& call, const v1::ExplainPhraseRequest& request);
  absl::StatusOr<v1::AuditCallsResponse> Audit(CallContext& call, const v1::AuditCallsRequest& request);

 private:
  Store& store_;
  const Catalog& catalog_;
  Agents& agents_;
};

}  // namespace contextd
