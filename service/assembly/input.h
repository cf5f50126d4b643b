#pragma once

#include "contextd/v1/assemble.pb.h"
#include "service/agent/agent.h"
#include "service/formats/edit/client_request.h"
#include "service/formats/params.h"

namespace contextd {

// What one request is assembled from, besides the session.
struct AssemblyInput {
  const v1::AssembleContextRequest& request;
  const Agent& agent;
  // The agent's own background, or the one that it shares.
  absl::string_view background;
  const Model& model;
  const Params& params;
  // Whether work may be left for a chat server to do.
  bool has_chat_server = false;
  // A proxy's client's own body, which is edited. Null if the request is written.
  const ClientRequest* client = nullptr;
  // The caller has named an agent, which may change that body's settings too.
  bool amends = false;
};

}  // namespace contextd
