#pragma once

#include <string>
#include <vector>

#include "retrieval/models/chat.h"
#include "retrieval/models/embedder.h"
#include "retrieval/models/reranker.h"
#include "service/assembly/render/injections.h"
#include "service/formats/params.h"

namespace contextd {

struct Recall {
  v1::GateDecision gate = v1::GATE_DECISION_UNSPECIFIED;
  // Best first.
  std::vector<Recalled> memories;
  std::vector<std::string> missing_profile_fields;
};

// What one assembly is built from, besides the session.
struct Call {
  const v1::AssembleContextRequest& request;
  const Agent& agent;
  // The agent's own, or the one it shares.
  absl::string_view background;
  const Model& model;
  const Params& params;
  // Asked once a turn, after any fold, so that it can leave out what the window holds.
  absl::FunctionRef<absl::StatusOr<Recall>(const Question&)> recall;
  // The best chunks of the agent's collections. Asked once a turn, and again if the caller's documents change.
  absl::FunctionRef<absl::StatusOr<std::vector<Recalled>>(const Question&)> knowledge;
  // Any may be null.
  const Embedder* embedder;
  const Reranker* reranker;
  const ChatModel* chat;
};

struct ResultSize {
  std::string tool;
  int stored_tokens = 0;
  int sent_tokens = 0;
};

struct Assembly {
  v1::AssembleContextResponse reply;
  // The results that this request is the first to send.
  std::vector<ResultSize> new_results;
  // The gate judged a new turn.
  bool gated = false;
  // The options in force.
  v1::OutputOptions output;
  // Accepted ones included.
  std::vector<v1::Finding> findings;
};

// Builds the request for one model call, and records its decisions in `session` for the caller to commit.
// `memories` are those that the frame names and that still exist.
absl::StatusOr<Assembly> Assemble(const Call& call, ShownMemories memories, Session& session);

}  // namespace contextd
