#pragma once

#include <vector>

#include "service/agent/agent.h"

namespace contextd {

class Draft;

// The tools that a request offers.
struct Offer {
  // In the agent's offer_order.
  std::vector<const v1::Tool*> tools;
  // These are sent too, but the provider shows the model only those that its own search finds.
  std::vector<const v1::Tool*> deferred;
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

// Which tools of a routed catalogue a call needs. All are positions in the catalogue.
struct Route {
  // Picked by find_tools, the agent's rules or the chat server. They are offered if they fit, however many they are.
  std::vector<size_t> ruled;
  // The rest, best first. While no needed tool is missing these are the last ones, so that the prefix holds still.
  std::vector<size_t> ranked;
  // When the offer changes, these fill the rest of the slot, best first.
  std::vector<size_t> companions;
  bool changed = false;
};

// For each of the agent's tools, whether it is one of its own that the request allows.
std::vector<bool> AllowedTools(const Agent& agent, const v1::AssembleContextRequest& request);

// Offers every allowed tool if they fit and are not too many, since cached tokens are cheap. Otherwise it needs a
// route, and fills the slot from that. Tools that the call's parameters force are always offered.
class OfferBuilder {
 public:
  // The draft must outlive it.
  static absl::StatusOr<OfferBuilder> Create(const Draft& draft);

  bool needs_route() const { return offer_.routed; }
  // What the last request offered that is still allowed, if that request was routed too.
  const std::vector<size_t>& last_routed() const { return last_routed_; }
  const std::vector<bool>& allowed() const { return allowed_; }

  // `route` is ignored unless one is needed.
  absl::StatusOr<Offer> Finish(const Route& route) &&;

 private:
  explicit OfferBuilder(const Draft& draft);

  absl::Status Force(const std::string& name);
  void Survey();
  bool IsBuiltIn(size_t tool) const;
  void Add(size_t tool);
  void AddBuiltIn(v1::BuiltInTool wanted);
  // Adds those that fit, until the offer holds `most` of the agent's own.
  void Fill(const std::vector<size_t>& tools, size_t most, int limit);
  // Offers the pinned tools, and leaves the rest to the provider.
  void Defer();
  void ListChosen();
  void AddStandIn();

  const Draft& draft_;
  const Agent& agent_;
  const std::vector<int>& sizes_;
  const int limit_;
  // What offering any tool at all costs.
  const int overhead_;
  std::vector<bool> allowed_;
  std::vector<size_t> allowed_positions_;
  std::vector<size_t> last_routed_;
  std::vector<bool> chosen_;
  bool defers_ = false;
  // These two count the agent's own tools, and not the built-in ones.
  size_t most_ = 0;
  size_t count_ = 0;
  int built_in_tokens_ = 0;
  Offer offer_;
};

}  // namespace contextd
