#include "service/assembly/slots/offer.h"

#include <algorithm>

#include "base/fingerprint.h"
#include "base/status.h"
#include "service/engine/choose/routing.h"
#include "service/formats/tokens.h"

namespace contextd {
namespace {

constexpr size_t kMostOffered = 128;  // Providers refuse more.
constexpr size_t kLeastRouted = 3;
constexpr size_t kMostRouted = 5;

class Chooser {
 public:
  Chooser(const OfferRules& rules, const Agent& agent, const Model& model)
      : rules_(rules),
        agent_(agent),
        sizes_(agent.ToolSizes(model)),
        allowed_(AllowedTools(agent, rules.allowed)),
        chosen_(sizes_.size()) {}

  absl::Status Force(const std::string& name) {
    const std::optional<size_t> tool = agent_.FindTool(name);
    if (!tool) return Invalid("params_json.tool_choice: the agent has no tool \"", name, "\"");
    if (!allowed_[*tool] && !IsBuiltIn(*tool))
      return Invalid("params_json.tool_choice: \"", name, "\" is not in allowed_tools");
    Add(*tool);
    return absl::OkStatus();
  }

  Offer Choose(const Call& call, const Session& session) {
    const storage::Frame& frame = session.record.frame();
    std::vector<size_t> allowed;
    for (size_t tool = 0; tool < sizes_.size(); ++tool) {
      if (!allowed_[tool]) continue;
      offer_.whole_tokens += sizes_[tool] + (allowed.empty() ? rules_.overhead : 0);
      allowed.push_back(tool);
    }
    std::vector<size_t> previous;
    for (const std::string& name : frame.offered_tools()) {
      const std::optional<size_t> tool = agent_.FindTool(name);
      if (tool && allowed_[*tool]) previous.push_back(*tool);
      offer_.revoked |= tool && !allowed_[*tool] && !IsBuiltIn(*tool);
    }
    const size_t room = kMostOffered - agent_.built_in().size();
    const size_t most =
        agent_.settings().max_tools() > 0 ? std::min<size_t>(agent_.settings().max_tools(), room) : room;
    AddBuiltIn(v1::BUILT_IN_TOOL_EXPAND_RESULT);
    AddBuiltIn(v1::BUILT_IN_TOOL_SEARCH_MEMORY);
    offer_.routed =
        !allowed.empty() && (offer_.whole_tokens + built_in_tokens_ > rules_.limit || allowed.size() > most);
    if (offer_.routed) {
      AddBuiltIn(v1::BUILT_IN_TOOL_FIND_TOOLS);
      if (!frame.routed()) previous.clear();
      const Route route = FindRoute(call, session, previous, [&](int64_t id) { return allowed_[id]; });
      Fill(route.ruled, most);
      // However many the rules picked, search adds its best.
      Fill(route.ranked, route.changed ? std::min(std::max(kMostRouted, count_ + 2), most) : most);
      Fill(allowed, std::min(kLeastRouted, most));
    } else {
      Fill(allowed, kMostOffered);
    }
    return Finish();
  }

 private:
  bool IsBuiltIn(size_t tool) const { return agent_.built_in().contains(agent_.tools()[tool].name()); }

  void Add(size_t tool) {
    if (chosen_[tool]) return;
    chosen_[tool] = true;
    offer_.tokens = std::max(offer_.tokens, rules_.overhead) + sizes_[tool];
    if (IsBuiltIn(tool)) {
      built_in_tokens_ += sizes_[tool];
    } else {
      ++count_;
    }
  }

  void AddBuiltIn(v1::BuiltInTool wanted) {
    for (const auto& [name, kind] : agent_.built_in()) {
      if (kind == wanted) Fill({agent_.FindTool(name).value_or(0)}, kMostOffered);
    }
  }

  void Fill(const std::vector<size_t>& tools, size_t most) {
    for (const size_t tool : tools) {
      if (count_ < most && std::max(offer_.tokens, rules_.overhead) + sizes_[tool] <= rules_.limit) Add(tool);
    }
  }

  Offer Finish() {
    v1::Omission forbidden;
    v1::Omission unrouted;
    forbidden.set_reason(v1::OMISSION_REASON_TOOL_NOT_ALLOWED);
    unrouted.set_reason(v1::OMISSION_REASON_TOOL_NOT_ROUTED);
    for (size_t tool = 0; tool < sizes_.size(); ++tool) {
      if (chosen_[tool]) {
        const v1::Tool& offered = *offer_.tools.emplace_back(&agent_.tools()[tool]);
        for (const std::string* field : {&offered.name(), &offered.description(), &offered.parameters_json()}) {
          offer_.fingerprint = Fingerprint(*field, offer_.fingerprint);
        }
      } else if (!IsBuiltIn(tool)) {
        (allowed_[tool] ? unrouted : forbidden).add_names(agent_.tools()[tool].name());
      }
    }
    for (v1::Omission* omission : {&forbidden, &unrouted}) {
      if (!omission->names().empty()) offer_.omissions.push_back(std::move(*omission));
    }
    return std::move(offer_);
  }

  const OfferRules& rules_;
  const Agent& agent_;
  const std::vector<int>& sizes_;
  std::vector<bool> allowed_;
  std::vector<bool> chosen_;
  size_t count_ = 0;  // Of the agent's own.
  int built_in_tokens_ = 0;
  Offer offer_;
};

// Once offered it stays, so that the prefix holds still.
void AddStandIn(const Session& session, const OfferRules& rules, const Model& model, Offer& offer) {
  static const v1::Tool* const kStandIn = [] {
    auto* tool = new v1::Tool;
    tool->set_name("no_tools");
    tool->set_description("No tool is available now.");
    return tool;
  }();
  offer.stand_in = std::ranges::count(session.record.frame().offered_tools(), kStandIn->name()) > 0 ||
                   std::ranges::any_of(session.history.window,
                                       [](const WindowMessage& item) { return !item.message().tool_calls().empty(); });
  if (!offer.stand_in) return;
  offer.tools = {kStandIn};
  offer.tokens = rules.overhead + ToolTokens(*kStandIn, model);
  offer.fingerprint = Fingerprint(kStandIn->name());
}

}  // namespace

std::vector<bool> AllowedTools(const Agent& agent, const v1::ToolNames* allowed) {
  std::vector<bool> permitted(agent.tools().size(), allowed == nullptr);
  for (const std::string& name : (allowed != nullptr ? *allowed : v1::ToolNames::default_instance()).names()) {
    if (const std::optional<size_t> tool = agent.FindTool(name)) permitted[*tool] = true;
  }
  for (const auto& [name, kind] : agent.built_in()) permitted[agent.FindTool(name).value_or(0)] = false;
  return permitted;
}

absl::StatusOr<Offer> ChooseTools(const Call& call, const Session& session, const OfferRules& rules) {
  const Params& params = call.params;
  Chooser chooser(rules, call.agent, call.model);
  for (const std::string& name : params.forced_tools) RETURN_IF_ERROR(chooser.Force(name));
  Offer offer = chooser.Choose(call, session);
  if (params.needs_a_tool && offer.tools.empty()) {
    return Invalid("params_json.tool_choice: a tool is required, but none is allowed or fits budget.tools");
  }
  if (offer.tools.empty() && params.hosted_tools.empty() && call.model.format == v1::FORMAT_ANTHROPIC)
    AddStandIn(session, rules, call.model, offer);
  return offer;
}

}  // namespace contextd
