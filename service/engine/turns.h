#pragma once

#include <functional>

#include "base/named_locks.h"
#include "memory/background/chat_worker.h"
#include "memory/background/worker.h"
#include "memory/session/stored/short_term.h"
#include "memory/session/turn.h"
#include "service/assembly/report.h"
#include "service/engine/calls/keep.h"
#include "service/engine/ledger/ledger.h"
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
    Ledger& ledger;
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

  // An assembly with the session that it leaves, of which nothing is stored yet.
  struct Prepared {
    Assembly assembly;
    Session session;
  };

  // What a proxy's call is assembled from. The request's own turn is ignored.
  struct Proxied {
    const v1::AssembleContextRequest& request;
    const Model& model;
    const Params& params;
    const Turn& turn;
    const ClientRequest& client;
    // The stored agent that the request's inline one was made from, or empty.
    const std::string& agent_id;
  };

  // The proxy stores a call only once the provider has taken it, so it assembles in two steps. Keep is ABORTED if the
  // session has changed in between. It returns the call's entry in the ledger. See ShortTerm::Commit for `first`.
  absl::StatusOr<Prepared> Prepare(CallContext& call, const Proxied& proxied);
  absl::StatusOr<storage::Entry> Keep(const CallContext& call, Prepared& prepared, const Dispatch& dispatch,
                                      const ShortTerm::Step& first);
  // For a call whose reply is not appended, since there was none or the session has moved on.
  absl::Status Settle(const CallContext& call, const SessionKey& key, const storage::Entry& entry,
                      const std::optional<v1::Usage>& usage);

  // Append, for a caller that has read the turn itself.
  absl::StatusOr<v1::AppendTurnResponse> AppendTurn(CallContext& call, const v1::AppendTurnRequest& request,
                                                    const Turn& turn);

 private:
  enum class Outcome : uint8_t { kCommit, kPreview };

  // Opens the session, runs `load` in the same snapshot, then `change`, and commits. If another writer got there first,
  // it starts again.
  absl::StatusOr<Session> Update(const CallContext& call, const SessionKey& key, Outcome outcome,
                                 absl::FunctionRef<absl::Status(Transaction&, Session&)> load,
                                 absl::FunctionRef<absl::Status(Session&)> change);

  // False if another writer got there first.
  absl::StatusOr<bool> Commit(const CallContext& call, Session& session, const ShortTerm::Step& first = nullptr);

  // The steps of an assembly that a backend's call and a proxy's share.
  class Assembler;

  // It builds the record from the log, where that needs doing. See NeedsRebuilding.
  absl::Status LoadHistory(const CallContext& call, Transaction& txn, Session& session) const;
  // What the input cost, at the prices of the session's last model.
  double CostOf(const v1::Usage& usage, const storage::Setting& setting) const;

  const Parts parts_;
  // They line up this process's calls on one session. The store's compare-and-set is what keeps a session correct;
  // this only saves the losers from working twice.
  NamedLocks locks_;
};

}  // namespace contextd
