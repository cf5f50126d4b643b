#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "memory/session/turn.h"
#include "service/agent/catalog.h"
#include "service/engine/proxy/client_call.h"
#include "service/formats/edit/client_request.h"
#include "service/formats/format.h"
#include "service/formats/params.h"

namespace contextd {

// Whether a body has a conversation, and all of it. One that relies on what the provider has stored does not.
bool CanBeEdited(const Json& body, v1::Format format);

// A body as JSON, with the messages of its first items if an earlier call has read those. See Openings.
struct ParsedBody {
  Json json;
  std::vector<Received> known;
};

// What a client's body says. It borrows the call's text.
struct ClientBody {
  static absl::StatusOr<std::unique_ptr<ClientBody>> Read(const ClientCall& given, ParsedBody parsed,
                                                          const Catalog& catalog, absl::Time now);

  // All but the system messages that open it.
  absl::Span<const StoredMessage> messages() const {
    return absl::MakeConstSpan(turn.messages).last(request.messages.size());
  }
  // Those that the provider reads, which is from its newest compaction on.
  absl::Span<const StoredMessage> messages_in_force() const;

  // Without its sequence numbers.
  ClientRequest request;
  Model model;
  Params params;
  Turn turn;
  // Where each of the turn's messages came from.
  std::shared_ptr<Delivery> delivery;
  // The tools that the client runs itself.
  Json functions = Json::Array();
  // It asks the provider to compact its history from this size on. 0: it does not.
  int managed_from = 0;
};

// Whether the model's window is known for sure: the call goes to its maker, under its exact name.
bool IsWindowKnown(const ClientBody& body, const ClientCall& given);

enum class Fit : uint8_t { kFits, kDoubtful, kTooLarge };

// Whether the model takes the body as it is. It is too large only where both the window and the count leave no doubt.
Fit FitOf(const ClientBody& body, const ClientCall& given);

}  // namespace contextd
