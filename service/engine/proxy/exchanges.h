#pragma once

#include <atomic>
#include <functional>
#include <set>
#include <string>

#include "base/json.h"
#include "service/engine/proxy/client_body.h"
#include "service/engine/proxy/openings.h"
#include "service/engine/turns.h"

namespace contextd {

// What was made of a client's call. Nothing of it is stored until the provider has taken it.
struct Exchange {
  SessionKey key;
  int64_t last_sequence = 0;
  // Its number, or 0 if calls are not kept.
  int64_t call = 0;
  // Without its text.
  ClientCall given;
  // Which body is to go out. Whoever sends another says so here.
  v1::Sent sent = v1::SENT_ASSEMBLED;
  // With SENT_FALLBACK_CHECK.
  std::string fault;
  // Null if no edit was due.
  std::shared_ptr<const PiecedBody> edited;
  // The body has thinking, which the model refuses if it signed that for another body.
  bool binds_reasoning = false;
  // The client's own body must go without the thinking in so many of its first items.
  size_t unsigned_items = 0;
  // What the client must be told that it used, beyond the bill, so that it knows its own size.
  int unsent_tokens = 0;
  v1::SummaryRequest summary_request;
  // Set once the call is stored.
  std::optional<storage::Entry> entry;
  // The tools that contextd answers itself, and for GoOn the number of each of the client's messages.
  std::set<std::string> built_in_tools;
  std::vector<int64_t> sequences;

  // What Accept is to store.
  struct Pending;
  std::shared_ptr<Pending> pending;
};

// Takes a proxy's calls through sessions. Thread-safe.
class Exchanges {
 public:
  struct Parts {
    Store& store;
    const Catalog& catalog;
    Agents& agents;
    Turns& turns;
    Openings& openings;
    std::function<absl::Time()> clock;
  };

  explicit Exchanges(Parts parts) : parts_(std::move(parts)) {}

  absl::StatusOr<ParsedBody> Parse(const std::string& tenant, v1::Format format, absl::string_view text) const {
    return parts_.openings.Parse(tenant, format, text);
  }

  // Finds the session, assembles, and checks the edits. It stores nothing but what `forget_memory` does.
  absl::StatusOr<Exchange> Begin(CallContext& call, const ClientCall& given, ParsedBody parsed) {
    return Begin(call, given, std::move(parsed), std::nullopt);
  }

  // Stores the call, once the provider has taken it. `other` is the body that it took, unless that is the edited one or
  // the client's as it came.
  absl::Status Accept(CallContext& call, const ClientCall& given, const PiecedBody* other, Exchange& exchange);

  // Stores the provider's whole response, which is null if none came. ABORTED if the session has moved on, in which
  // case the client's next request brings the reply.
  absl::Status End(CallContext& call, const Exchange& exchange, const Json& response, bool complete);

  // Stores a response that calls only built-in tools, answers them, and makes `exchange` that of the next round.
  absl::Status GoOn(CallContext& call, const ClientCall& given, const Json& response, Exchange& exchange);

  // For a body that is about to go out in place of an edited one. See Exchange::unsigned_items.
  struct Fallback {
    Fit fit = Fit::kFits;
    int window = 0;
    // Null if the client's own bytes will do.
    std::shared_ptr<const PiecedBody> body;
    size_t unsigned_items = 0;
  };
  absl::StatusOr<Fallback> PlanFallback(const ClientCall& given, Json json, size_t unsigned_items) const;

  // The key under which provider credentials are hashed. If the store has none, it becomes `fresh`.
  absl::StatusOr<std::string> Secret(const CallContext& call, absl::string_view fresh);

 private:
  // Returns the session's last sequence number.
  absl::StatusOr<int64_t> StoreReply(CallContext& call, const Exchange& exchange, const Json& response, bool complete);
  absl::StatusOr<v1::AssembleContextRequest> RequestFor(CallContext& call, const ClientCall& given, ClientBody& body);
  // Assembles on the branch that the body continues.
  absl::StatusOr<std::shared_ptr<Exchange::Pending>> Prepare(CallContext& call, const ClientCall& given,
                                                             v1::AssembleContextRequest request, ClientBody& body,
                                                             std::optional<int64_t> seen);
  // For a second try, `seen` is the time of the session's last call at the first. If another call has come since, the
  // two go on side by side.
  absl::StatusOr<Exchange> Begin(CallContext& call, const ClientCall& given, ParsedBody parsed,
                                 std::optional<int64_t> seen);
  absl::Status Keep(const CallContext& call, Exchange& exchange, const PiecedBody& body, Exchange::Pending& pending);

  const Parts parts_;
  // The last call could not be stored. Until one is, a fold would be made anew on each call, and so would its cache.
  std::atomic<bool> cannot_store_ = false;
};

}  // namespace contextd
