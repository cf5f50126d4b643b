#include "service/assembly/routing.h"

#include "memory/message.h"
#include "retrieval/gate.h"
#include "retrieval/text/cues.h"
#include "retrieval/text/json.h"
#include "retrieval/text/unicode.h"
#include "service/assembly/live_turn.h"
#include "service/assembly/units.h"

namespace contextd {
namespace {

constexpr size_t kProposalBytes = 1000;
// An offered tool that scores this share of the best will do, so the best is not needed.
constexpr float kGoodEnough = 0.8F;
constexpr float kPastUseBonus = 0.02F;
// When the set changes, the tools in use come after this many of the best.
constexpr size_t kBeforeRecent = 3;

// The live request or, when that is only "go ahead", the reply that it answers.
Question RoutingQuestion(const Call& call, const Session& session) {
  Question question = QuestionOf(call.request, session);
  const WindowItem* live = LiveRequest(session.history.window);
  if (live == nullptr || live == session.history.window.data() || !HasCue(question.text, Cue::kSmallTalk))
    return question;
  const std::string proposal = TextOf(live[-1].message());
  return {proposal.substr(CharacterStart(proposal, proposal.size() - std::min(proposal.size(), kProposalBytes)))};
}

// The tools that the window has called, newest first.
std::vector<size_t> PastUse(const Agent& agent, const Session& session) {
  std::vector<size_t> used;
  for (size_t at = session.history.window.size(); at-- > 0;) {
    for (const v1::ToolCall& made : session.history.window[at].message().tool_calls()) {
      const std::optional<size_t> tool = agent.FindTool(made.name());
      if (tool && std::ranges::count(used, *tool) == 0) used.push_back(*tool);
    }
  }
  return used;
}

// The tools that find_tools has promised in the live turn, newest first.
std::vector<size_t> Found(const Agent& agent, const Session& session) {
  std::vector<size_t> found;
  const int64_t request = RequestSequence(session);
  const std::vector<WindowItem>& window = session.history.window;
  for (size_t end = window.size(); end > 0 && window[end - 1].sequence() > request; --end) {
    const storage::LogEntry& entry = *window[end - 1].entry;
    if (!entry.built_in() || agent.FindBuiltIn(entry.call().name()) != v1::BUILT_IN_TOOL_FIND_TOOLS) continue;
    const Json result = Json::Parse(TextOf(entry.message())).value_or(Json{});
    for (const Json& name : result[kFoundToolsKey].items) {
      if (const std::optional<size_t> tool = agent.FindTool(name.text)) found.push_back(*tool);
    }
  }
  return found;
}

}  // namespace

absl::StatusOr<Route> FindRoute(const Call& call, const Session& session, const std::vector<size_t>& offered,
                                Eligible allowed) {
  const auto is_offered = [&](size_t tool) { return std::ranges::count(offered, tool) > 0; };
  const auto forbidden = [&](size_t tool) { return !allowed(static_cast<int64_t>(tool)); };
  const bool new_turn = RequestSequence(session) != session.record.frame().request();
  const Question question = new_turn || offered.empty() ? RoutingQuestion(call, session) : Question{};

  Route route{.ruled = call.agent.tool_rules().Standing(call.request.stage()), .ranked = offered};
  if (!question.text.empty())
    std::ranges::copy(call.agent.tool_rules().Triggered(question.text), std::back_inserter(route.ruled));
  const std::vector<size_t> found = Found(call.agent, session);
  route.ruled.insert(route.ruled.begin(), found.begin(), found.end());
  std::erase_if(route.ruled, forbidden);
  // Should the ruled tools push some out, those in use are the last to go.
  const std::vector<size_t> used = PastUse(call.agent, session);
  std::ranges::stable_partition(route.ranked, [&](size_t tool) { return std::ranges::count(used, tool) > 0; });
  if (question.text.empty()) return route;

  ASSIGN_OR_RETURN(std::vector<Hit> hits, call.agent.router()->Rank(question, call.embedder, allowed));
  float best_offered = 0;
  for (Hit& hit : hits) {
    if (std::ranges::count(used, hit.id) > 0) hit.score += kPastUseBonus;
    if (is_offered(hit.id)) best_offered = std::max(best_offered, hit.score);
  }
  KeepBest(hits, hits.size());
  // A reply such as "it is 12345" matches some tool a little, and needs none.
  route.changed = offered.empty() || !std::ranges::all_of(route.ruled, is_offered) ||
                  (!hits.empty() && SuggestsTool(hits.front()) && best_offered < kGoodEnough * hits.front().score);
  if (!route.changed) return route;

  route.ranked.clear();
  for (const Hit& hit : hits) route.ranked.push_back(hit.id);
  route.ranked.insert(route.ranked.begin() + std::min(kBeforeRecent, route.ranked.size()), used.begin(), used.end());
  route.ranked.insert(route.ranked.end(), offered.begin(), offered.end());
  std::erase_if(route.ranked, forbidden);
  return route;
}

}  // namespace contextd
