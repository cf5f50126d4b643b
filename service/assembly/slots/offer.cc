#include "service/assembly/slots/offer.h"

#include <algorithm>

#include "base/fingerprint.h"
#include "base/status.h"
#include "service/assembly/draft.h"
#include "service/formats/tokens.h"
#include "service/formats/tools.h"

namespace contextd {
namespace {

constexpr size_t kMostOffered = 128;  // Providers refuse more.
constexpr size_t kLeastRouted = 3;
constexpr size_t kMostRouted = 5;
// Companions leave a little of the slot, since what a provider bills for tools is an estimate.
constexpr double kFilled = 0.96;
// An estimate for the provider's own search tool.
constexpr int kSearchToolTokens = 250;

}  // namespace

std::vector<bool> AllowedTools(const Agent& agent, const v1::AssembleContextRequest& request) {
  std::vector<bool> permitted(agent.tools().size(), !request.has_allowed_tools());
  for (const std::string& name : request.allowed_tools().names()) {
    if (const std::optional<size_t> tool = agent.FindTool(name)) permitted[*tool] = true;
  }
  for (const auto& [name, kind] : agent.built_in()) permitted[agent.FindTool(name).value_or(0)] = false;
  return permitted;
}

OfferBuilder::OfferBuilder(const Draft& draft)
    : draft_(draft),
      agent_(draft.input.agent),
      sizes_(agent_.ToolSizes(draft.input.model)),
      limit_(draft.input.client != nullptr && !draft.input.amends
                 ? std::numeric_limits<int>::max()
                 : std::min(draft.budget.ToolLimit(), draft.Room() + draft.Tokens(v1::SLOT_SYSTEM))),
      overhead_(ToolsOverhead(!draft.system.prompt.empty(), draft.input.model)),
      allowed_(AllowedTools(agent_, draft.input.request)),
      chosen_(sizes_.size()) {}

absl::StatusOr<OfferBuilder> OfferBuilder::Create(const Draft& draft) {
  OfferBuilder builder(draft);
  for (const std::string& name : draft.input.params.forced_tools) {
    // A client may have its tools among its messages.
    if (absl::Status forced = builder.Force(name); !forced.ok() && draft.input.client == nullptr) return forced;
  }
  builder.Survey();
  return builder;
}

absl::Status OfferBuilder::Force(const std::string& name) {
  const std::optional<size_t> tool = agent_.FindTool(name);
  if (!tool) return Invalid("params_json.tool_choice: the agent has no tool \"", name, "\"");
  if (!allowed_[*tool] && !IsBuiltIn(*tool))
    return Invalid("params_json.tool_choice: \"", name, "\" is not in allowed_tools");
  Add(*tool);
  return absl::OkStatus();
}

void OfferBuilder::Survey() {
  for (size_t tool = 0; tool < sizes_.size(); ++tool) {
    if (!allowed_[tool]) continue;
    if (IsDeferred(agent_.tools()[tool], draft_.input.model)) {  // The provider's search routes it.
      chosen_[tool] = true;
      offer_.tokens = std::max(offer_.tokens, overhead_);
      continue;
    }
    offer_.whole_tokens += sizes_[tool] + (allowed_positions_.empty() ? overhead_ : 0);
    allowed_positions_.push_back(tool);
  }
  for (const std::string& name : draft_.frame().offered_tools()) {
    const std::optional<size_t> tool = agent_.FindTool(name);
    if (tool && allowed_[*tool] && draft_.frame().routed()) last_routed_.push_back(*tool);
    offer_.revoked |= tool && !allowed_[*tool] && !IsBuiltIn(*tool);
  }
  // Anthropic states no limit, and a client knows its provider's.
  const bool unlimited = agent_.settings().offers_all_tools() &&
                         (draft_.input.model.format == v1::FORMAT_ANTHROPIC || draft_.input.client != nullptr);
  const size_t room = unlimited ? sizes_.size() + 1 : kMostOffered - agent_.built_in().size();
  most_ = agent_.settings().max_tools() > 0 ? std::min<size_t>(agent_.settings().max_tools(), room) : room;
  AddBuiltIn(v1::BUILT_IN_TOOL_EXPAND_RESULT);
  AddBuiltIn(v1::BUILT_IN_TOOL_SEARCH_MEMORY);
  AddBuiltIn(v1::BUILT_IN_TOOL_FORGET_MEMORY);
  const Model& model = draft_.input.model;
  defers_ = agent_.definition().defer_tools() && model.facts->searches_tools() &&
            (model.format == v1::FORMAT_ANTHROPIC || model.format == v1::FORMAT_OPENAI_RESPONSES);
  offer_.routed = !defers_ && !allowed_positions_.empty() &&
                  (offer_.whole_tokens + built_in_tokens_ > limit_ || allowed_positions_.size() > most_);
}

absl::StatusOr<Offer> OfferBuilder::Finish(const Route& route) && {
  if (offer_.routed) {
    AddBuiltIn(v1::BUILT_IN_TOOL_FIND_TOOLS);
    Fill(route.ruled, most_, limit_);
    // However many the rules picked, search adds its best. Only those may borrow from other slots.
    Fill(route.ranked, route.changed ? std::min(std::max(kMostRouted, count_ + 2), most_) : most_, limit_);
    const int own_share = std::min(limit_, static_cast<int>(kFilled * draft_.budget.ToolShare()));
    Fill(route.ranked, most_, own_share);
    if (route.changed || route.ranked.empty()) {
      Fill(route.companions, most_, own_share);
      Fill(allowed_positions_, most_, own_share);
    }
    Fill(allowed_positions_, std::min(kLeastRouted, most_), limit_);
  } else if (defers_) {
    Defer();
  } else {
    Fill(allowed_positions_, std::max(most_, kMostOffered), limit_);
  }
  ListChosen();
  if (!offer_.tools.empty() || !offer_.deferred.empty() || draft_.input.client != nullptr) return std::move(offer_);

  const AssemblyInput& input = draft_.input;
  if (input.params.needs_a_tool)
    return Invalid("params_json.tool_choice: a tool is required, but none is allowed or fits budget.tools");
  if (input.params.hosted_tools.empty() && input.model.format == v1::FORMAT_ANTHROPIC) AddStandIn();
  return std::move(offer_);
}

bool OfferBuilder::IsBuiltIn(size_t tool) const { return agent_.built_in().contains(agent_.tools()[tool].name()); }

void OfferBuilder::Add(size_t tool) {
  if (chosen_[tool]) return;
  chosen_[tool] = true;
  offer_.tokens = std::max(offer_.tokens, overhead_) + sizes_[tool];
  if (IsBuiltIn(tool)) {
    built_in_tokens_ += sizes_[tool];
  } else {
    ++count_;
  }
}

void OfferBuilder::AddBuiltIn(v1::BuiltInTool wanted) {
  for (const auto& [name, kind] : agent_.built_in()) {
    if (kind == wanted) Fill({agent_.FindTool(name).value_or(0)}, kMostOffered, limit_);
  }
}

void OfferBuilder::Fill(const std::vector<size_t>& tools, size_t most, int limit) {
  for (const size_t tool : tools) {
    if (count_ < most && std::max(offer_.tokens, overhead_) + sizes_[tool] <= limit) Add(tool);
  }
}

void OfferBuilder::Defer() {
  std::vector<size_t> pinned = agent_.tool_triggers().Picked("", "");
  std::erase_if(pinned, [&](size_t tool) { return !allowed_[tool]; });
  // A tool whose schema the provider supplies is sent as it was given.
  std::ranges::copy_if(allowed_positions_, std::back_inserter(pinned),
                       [&](size_t tool) { return agent_.tools()[tool].has_native(); });
  Fill(pinned, kMostOffered, limit_);
  if (std::ranges::any_of(allowed_positions_, [&](size_t tool) { return !chosen_[tool]; }))
    offer_.tokens = std::max(offer_.tokens, overhead_) + kSearchToolTokens;
}

void OfferBuilder::ListChosen() {
  v1::Omission forbidden;
  v1::Omission unrouted;
  forbidden.set_reason(v1::OMISSION_REASON_TOOL_NOT_ALLOWED);
  unrouted.set_reason(v1::OMISSION_REASON_TOOL_NOT_ROUTED);
  for (const size_t tool : agent_.offer_order()) {
    if (chosen_[tool]) {
      const v1::Tool& offered = *offer_.tools.emplace_back(&agent_.tools()[tool]);
      for (const std::string* field : {&offered.name(), &offered.description(), &offered.parameters_json()}) {
        offer_.fingerprint = Fingerprint(*field, offer_.fingerprint);
      }
      if (offered.has_extra()) offer_.fingerprint = Fingerprint(offered.extra().json(), offer_.fingerprint);
    } else if (defers_ && allowed_[tool]) {
      offer_.deferred.push_back(&agent_.tools()[tool]);
    } else if (!IsBuiltIn(tool)) {
      (allowed_[tool] ? unrouted : forbidden).add_names(agent_.tools()[tool].name());
    }
  }
  for (v1::Omission* omission : {&forbidden, &unrouted}) {
    if (!omission->names().empty()) offer_.omissions.push_back(std::move(*omission));
  }
}

// Once offered it stays, so that the prefix holds still.
void OfferBuilder::AddStandIn() {
  static const v1::Tool* const kStandIn = [] {
    auto* tool = new v1::Tool;
    tool->set_name("no_tools");
    tool->set_description("No tool is available now.");
    return tool;
  }();
  offer_.stand_in = std::ranges::count(draft_.frame().offered_tools(), kStandIn->name()) > 0 ||
                    std::ranges::any_of(draft_.session().history.window,
                                        [](const WindowMessage& item) { return !item.message().tool_calls().empty(); });
  if (!offer_.stand_in) return;
  offer_.tools = {kStandIn};
  offer_.tokens = overhead_ + ToolTokens(*kStandIn, draft_.input.model);
  offer_.fingerprint = Fingerprint(kStandIn->name());
}

}  // namespace contextd
