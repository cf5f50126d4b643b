#pragma once

#include <functional>

#include "base/named_locks.h"
#include "memory/background/chat_worker.h"
#include "memory/background/worker.h"
#include "memory/session/stored/short_term.h"
#include "memory/session/turn.h"
#include "service/assembly/report.h"
#include "service/engine/calls/keep.h"
#include "service/engine/manage/agents.h"
#include "service/engine/models.h"
#include "service/engine/observer.h"

namespace contextd {

// The calls that move a session forward, each from end to end: load, change, commit. Thread-safe.
class Turns {
 public:
  struct Parts {
    Store& store;
    const Catalog& catalog;
    Agents& agents;
    ShortTerm& short_term;
    LongTerm& long_term;
    TextSearch& texts;
    Worker& worker;
    ChatWorker* chat_worker;
    const Models& models;
    Observer observer;
    std::function<absl::Time()> clock;
    bool keeps_calls = true;
  };

  explicit Turns(Parts parts) : parts_(std::move(parts)) {}

  absl::StatusOr<v1::AssembleContextResponse> Assemble(CallContext& call, const v1::AssembleContextRequest& request);
  absl::StatusOr<v1::AppendTurnResponse> Append(CallContext& call, const v1::AppendTurnRequest& request);
  absl::StatusOr<v1::FoldSessionResponse> Fold(CallContext& call, const v1::FoldSessionRequest& request);
  absl::StatusOr<v1::PutSummaryResponse> PutSummary(CallContext& call, const v1::PutSummaryRequest& request);
  // Packing has no session.
  absl::StatusOr<v1::PackTasksResponse> Pack(CallContext& call, const v1::PackTasksRequest& request);

  // Assemble and Append, for a caller that has read the turn itself. The request's own is ignored.
  absl::StatusOr<Assembly> AssembleTurn(CallContext& call, const v1::AssembleContextRequest& request,
                                        const Model& model, Params params, Turn& turn, const Proxied& proxied = {});
  absl::StatusOr<v1::AppendTurnResponse> AppendTurn(CallContext& call, const v1::AppendTurnRequest& request,
                                                    const Turn& turn);

 private:
  enum class Outcome : uint8_t { kCommit, kPreview };

  // Opens the session, runs `load` in the same snapshot, then `change`, and commits. If another writer got there first,
  // it starts again.
  absl::StatusOr<Session> Update(const CallContext& call, const SessionKey& key, Outcome outcome,
                                 absl::FunctionRef<absl::Status(Transaction&, Session&)> load,
                                 absl::FunctionRef<absl::Status(Session&)> change);

  // It builds the record from the log, if release 1 folded the session or a redaction left the record incomplete.
  absl::Status LoadHistory(const CallContext& call, Transaction& txn, Session& session) const;
  // What the input cost, at the prices of the session's last model.
  double CostOf(const v1::Usage& usage, const storage::Setting& setting) const;

  const Parts parts_;
  // They line up this process's calls on one session. The store's compare-and-set is what keeps a session correct;
  // this only saves the losers from working twice.
  NamedLocks locks_;
};

}  // namespace contextd
