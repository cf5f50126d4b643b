#pragma once

#include <vector>

#include "memory/session/session.h"
#include "service/agent/agent.h"
#include "service/assembly/assemble.h"
#include "service/formats/params.h"

namespace contextd {

struct Offer {
  // Sorted by name.
  std::vector<const v1::Tool*> tools;
  int tokens = 0;
  uint64_t fingerprint = 0;
  // What every allowed tool would take.
  int64_t whole_tokens = 0;
  bool routed = false;
  // There is only a stand-in, for a provider that refuses calls in a request without tools.
  bool stand_in = false;
  // A tool of the last request is no longer allowed.
  bool revoked = false;
  std::vector<v1::Omission> omissions;
};

struct OfferRules {
  // Null: every tool.
  const v1::ToolNames* allowed = nullptr;
  int limit = 0;
  // What offering any tool at all costs.
  int overhead = 0;
};

// For each of the agent's tools, whether it is one of its own that `allowed` permits. Null permits all.
std::vector<bool> AllowedTools(const Agent& agent, const v1::ToolNames* allowed);

// Offers every allowed tool if they fit and are not too many, since cached tokens are cheap. Otherwise offers the few
// that FindRoute picks. Tools that the call's parameters force are always offered.
absl::StatusOr<Offer> ChooseTools(const Call& call, const Session& session, const OfferRules& rules);

}  // namespace contextd
