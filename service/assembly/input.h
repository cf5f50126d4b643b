#pragma once

#include "contextd/v1/assemble.pb.h"
#include "service/agent/agent.h"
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
};

}  // namespace contextd
