#pragma once

#include <functional>
#include <set>
#include <string>

#include "base/json.h"
#include "contextd/v1/audit.pb.h"
#include "service/engine/calls/estimates.h"
#include "service/engine/turns.h"

namespace contextd {

// A model call that a client sent to the proxy.
struct ClientCall {
  v1::Format format = v1::FORMAT_UNSPECIFIED;
  std::string model;
  Json body;
  // The same as it came.
  absl::string_view text;
  // The original will go out in any case.
  bool shadow = false;
  std::string user;
  // `user` stands only for a provider's key, which may serve many people.
  bool anonymous = false;
  // Either may be empty.
  std::string session;
  std::string agent_id;
};

// What was made of it.
struct Exchange {
  SessionKey key;
  int64_t last_sequence = 0;
  // Its number, or 0 if calls are not kept.
  int64_t call = 0;
  v1::Format format = v1::FORMAT_UNSPECIFIED;
  std::string model;
  std::string agent_id;
  // The client's own body will do, since assembly changed nothing.
  bool unchanged = false;
  // Otherwise this is to go in its place.
  std::string body;
  v1::SummaryRequest summary_request;
  Estimates estimates;
  // The tools that contextd answers itself. If there are any, GoOn needs the request again.
  std::set<std::string> built_in_tools;
  v1::AssembleContextRequest request;
  Params params;
};

// Which body the provider answered.
enum class Sent : uint8_t { kAssembled, kOriginal, kOriginalInShadow };

// Takes a proxy's calls through sessions, and keeps the ledger of what that saved. Thread-safe.
class Exchanges {
 public:
  struct Parts {
    Store& store;
    const Catalog& catalog;
    Agents& agents;
    Turns& turns;
    std::function<absl::Time()> clock;
  };

  explicit Exchanges(Parts parts) : parts_(std::move(parts)) {}

  // Finds or forks the session, stores what is new, and assembles.
  absl::StatusOr<Exchange> Begin(CallContext& call, ClientCall given);

  // Stores the provider's whole response. ABORTED if the session has moved on, in which case the client's next request
  // brings the reply.
  absl::Status End(CallContext& call, const Exchange& exchange, Sent sent, const Json& response, bool complete);

  // Stores a response that calls only built-in tools, answers them, and makes `exchange` that of the next round.
  absl::Status GoOn(CallContext& call, const Json& response, Exchange& exchange);

  // Records that `body` went out in place of the assembled one.
  absl::Status FellBack(const CallContext& call, const Exchange& exchange, v1::Sent why, absl::string_view body);

  // The key under which provider credentials are hashed. If the store has none, it becomes `fresh`.
  absl::StatusOr<std::string> Secret(const CallContext& call, absl::string_view fresh);

  absl::StatusOr<v1::GetSavingsResponse> GetSavings(CallContext& call, const v1::GetSavingsRequest& request);

 private:
  // Returns the session's last sequence number.
  absl::StatusOr<int64_t> StoreReply(CallContext& call, const Exchange& exchange, Sent sent, const Json& response,
                                     bool complete);
  absl::StatusOr<v1::Agent> AgentFor(CallContext& call, const ClientCall& given, const Json& functions,
                                     const Model& model);

  const Parts parts_;
};

}  // namespace contextd
