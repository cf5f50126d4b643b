#include "service/engine/choose/routing.h"

#include <re2/re2.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "base/json.h"
#include "base/unicode.h"
#include "memory/session/message.h"
#include "retrieval/gate.h"
#include "service/assembly/questions.h"
#include "service/assembly/render/units.h"

namespace contextd {
namespace {

// One of the best matches is needed if it scores this share of the best. They are five, or a third of a large offer.
constexpr float kNeeded = 0.5F;
constexpr size_t kBestMatches = 5;
constexpr size_t kOfferedPerBest = 3;
// After them come their companions, which are the tools most like the first few. One on offer already has a slight
// lead.
constexpr size_t kAnchors = 5;
constexpr float kCompanionWeight = 0.5F;
constexpr float kOfferedBonus = 0.1F;
constexpr ptrdiff_t kSecondSubjectWithin = 12;
constexpr float kPastUseBonus = 0.02F;
// When the set changes, the lookups that the best need, and then the tools in use, come after this many of the best.
constexpr size_t kBeforeRecent = 3;
// Search is unsure when this many tools score this share of its best.
constexpr float kGoodEnough = 0.8F;
constexpr size_t kCrowd = 5;
// What the chat server chooses among, and how many it may choose.
constexpr size_t kShortlist = 40;
constexpr size_t kDescriptionBytes = 200;
constexpr size_t kMostPicked = 3;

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
  const int64_t live = LiveSequence(session);
  const std::vector<WindowMessage>& window = session.history.window;
  for (size_t end = window.size(); end > 0 && window[end - 1].sequence() > live; --end) {
    const storage::LogEntry& entry = *window[end - 1].entry;
    if (!entry.built_in() || agent.FindBuiltIn(entry.call().name()) != v1::BUILT_IN_TOOL_FIND_TOOLS) continue;
    const Json result = Json::Parse(TextOf(entry.message())).value_or(Json{});
    for (const Json& name : result[kFoundToolsKey].items) {
      if (const std::optional<size_t> tool = agent.FindSentTool(name.text)) found.push_back(*tool);
    }
  }
  return found;
}

// The tools that look up what `tool` needs an id of: get_order for refund_order's order_id. No request asks for them,
// but the model calls them first.
std::vector<size_t> Lookups(const Agent& agent, size_t tool) {
  static const LazyRE2 kId = {R"(([a-zA-Z]+)(?:_id|Id|_ID))"};
  static const LazyRE2 kLookup = {
      R"((?i:get|find|fetch|look_?up|query)_?([a-zA-Z]+?)s?(?:_?(?i:details?|info|by\w+))?)"};
  std::vector<std::string> nouns;
  const Json schema = Json::Parse(agent.tools()[tool].parameters_json()).value_or(Json{});
  for (const Json& name : schema["required"].items) {
    if (std::string noun; RE2::FullMatch(name.text, *kId, &noun)) nouns.push_back(absl::AsciiStrToLower(noun));
  }
  std::vector<size_t> lookups;
  for (size_t other = 0; !nouns.empty() && other < agent.tools().size(); ++other) {
    std::string noun;
    if (RE2::FullMatch(agent.tools()[other].name(), *kLookup, &noun) &&
        std::ranges::count(nouns, absl::AsciiStrToLower(noun)) > 0)
      lookups.push_back(other);
  }
  return lookups;
}

// The best of each ranking, then the second best of each, and so on.
std::vector<size_t> Interleave(const std::vector<std::vector<Hit>>& rankings) {
  std::vector<size_t> tools;
  for (size_t rank = 0, before = 1; std::exchange(before, tools.size()) != tools.size(); ++rank) {
    for (const std::vector<Hit>& hits : rankings) {
      if (rank < hits.size()) tools.push_back(hits[rank].id);
    }
  }
  return tools;
}

// A task's later steps use tools that its request does not mention, and most often those of the same family.
std::vector<size_t> Companions(const TextIndex& index, const std::string& model,
                               const std::vector<std::vector<Hit>>& rankings, const std::vector<size_t>& offered,
                               Eligible allowed) {
  std::vector<Scored> scores(index.size());
  for (size_t tool = 0; tool < scores.size(); ++tool) scores[tool].id = -static_cast<int64_t>(tool);
  for (const size_t tool : offered) scores[tool].score += kOfferedBonus;
  for (const std::vector<Hit>& hits : rankings) {
    for (const Hit& hit : hits) scores[hit.id].score += hit.score;
    const absl::Span<const Hit> anchors = absl::MakeSpan(hits).subspan(0, kAnchors);
    float total = 0;
    for (const Hit& anchor : anchors) total += anchor.score * anchor.score;
    for (const Hit& anchor : anchors) {
      if (anchor.score <= 0) break;
      const float weight = kCompanionWeight * anchor.score * anchor.score / total;
      scores[anchor.id].score += weight;
      for (const Hit& like : index.RankLike(model, anchor.id, allowed)) scores[like.id].score += weight * like.score;
    }
  }
  KeepBest(scores, scores.size());
  std::vector<size_t> tools;
  for (const Scored& each : scores) {
    if (allowed(-each.id)) tools.push_back(-each.id);
  }
  return tools;
}

// A request may name two things, and the matches for one crowd out the other. The tool that best fits the words which
// the first two leave over then moves up to third place, if it is among the better ones anyway. Returns whether one
// did.
bool RaiseSecondSubject(const TextIndex& index, const Question& subject, Eligible allowed, std::vector<Hit>& hits) {
  if (hits.size() < kBeforeRecent || !IsOnTopic(hits.front())) return false;
  const auto third = hits.begin() + kBeforeRecent - 1;
  const Query rest{index.Unmatched(Question{subject.text}.Terms(), absl::MakeSpan(hits).first(kBeforeRecent - 1))};
  const std::vector<Hit> others = index.Rank("", rest, allowed);
  if (others.empty()) return false;
  const auto end = hits.begin() + std::min(std::ssize(hits), kSecondSubjectWithin);
  const auto found = std::ranges::find(third, end, others.front().id, &Hit::id);
  if (found == end || !SuggestsTool(*found)) return false;
  std::rotate(third, found, found + 1);
  return true;
}

bool IsUnsure(const std::vector<Hit>& hits) {
  return hits.empty() || !IsOnTopic(hits.front()) ||
         (hits.size() > kCrowd && hits[kCrowd].score >= kGoodEnough * hits.front().score);
}

// The chat server's choice among the best of `ranked`, made up with others where search found few.
std::vector<size_t> AskForTools(const Chooser& chooser, const std::string& said, const std::vector<size_t>& ranked,
                                Eligible allowed) {
  const Agent& agent = chooser.input.agent;
  std::vector<size_t> shortlist;
  std::vector<std::string> options;
  const auto add = [&](size_t at) {
    if (shortlist.size() == kShortlist || std::ranges::count(shortlist, at) > 0 || !allowed(static_cast<int64_t>(at)))
      return;
    const v1::Tool& tool = agent.tools()[shortlist.emplace_back(at)];
    options.push_back(absl::StrCat(tool.name(), ": ", Prefix(tool.description(), kDescriptionBytes)));
  };
  std::ranges::for_each(ranked, add);
  for (size_t at = 0; at < agent.tools().size(); ++at) add(at);
  std::vector<size_t> picked =
      chooser.chat->Pick(chooser.call, ChatTask::Named("tools"), said, options).value_or(std::vector<size_t>());
  picked.resize(std::min(picked.size(), kMostPicked));
  for (size_t& pick : picked) pick = shortlist[pick];
  return picked;
}

}  // namespace

Route FindRoute(const Chooser& chooser, const Session& session, const OfferBuilder& builder) {
  const Agent& agent = chooser.input.agent;
  const std::vector<size_t>& offered = builder.last_routed();
  const auto allowed = [&](int64_t id) { return builder.allowed()[id]; };
  const auto is_offered = [&](size_t tool) { return std::ranges::count(offered, tool) > 0; };
  const auto forbidden = [&](size_t tool) { return !allowed(static_cast<int64_t>(tool)); };
  const bool new_turn = LiveSequence(session) != session.frame().request();
  std::vector<Question> subjects;
  if (new_turn || offered.empty()) subjects = SubjectsOf(chooser.input.request, agent, session);
  std::erase_if(subjects, [](const Question& subject) { return subject.text.empty(); });

  const std::string said =
      absl::StrJoin(subjects, "\n", [](std::string* out, const Question& each) { *out += each.text; });
  Route route{.ruled = agent.tool_triggers().Picked(chooser.input.request.stage(), said), .ranked = offered};
  const std::vector<size_t> found = Found(agent, session);
  route.ruled.insert(route.ruled.begin(), found.begin(), found.end());
  std::erase_if(route.ruled, forbidden);
  // Should the ruled tools push some out, those in use are the last to go.
  const std::vector<size_t> used = PastUse(agent, session);
  std::ranges::stable_partition(route.ranked, [&](size_t tool) { return std::ranges::count(used, tool) > 0; });
  if (subjects.empty()) return route;

  route.changed = offered.empty() || !std::ranges::all_of(route.ruled, is_offered);
  std::vector<std::vector<Hit>> rankings;
  std::string model;
  const size_t checked = std::min(offered.size(), std::max(kBestMatches, offered.size() / kOfferedPerBest));
  for (const Question& subject : subjects) {
    TextSearch::Found search = chooser.texts.Search(chooser.call, subject, allowed, agent.router());
    std::vector<Hit>& hits = search.hits;
    model = search.model;
    for (Hit& hit : hits) {
      if (std::ranges::count(used, hit.id) > 0) hit.score += kPastUseBonus;
    }
    KeepBest(hits, hits.size());
    const bool second_subject = RaiseSecondSubject(*agent.router(), subject, allowed, hits);
    route.changed |= second_subject && !is_offered(hits[kBeforeRecent - 1].id);
    // A reply such as "it is 12345" matches some tool a little, and needs none.
    // While the best match is a tool in use, the topic is the same, and only the request's own words break the cache.
    const bool goes_on = !hits.empty() && std::ranges::count(used, hits.front().id) > 0;
    for (const Hit& hit : absl::MakeSpan(hits).subspan(0, checked)) {
      const bool wanted = SuggestsTool(hit) && (!goes_on || hit.coverage > 0);
      route.changed |= wanted && hit.score >= kNeeded * hits.front().score && !is_offered(hit.id);
    }
    rankings.push_back(std::move(hits));
  }
  if (chooser.chat != nullptr && agent.definition().chat_server().pick_tools() &&
      std::ranges::any_of(rankings, IsUnsure)) {
    std::ranges::copy(AskForTools(chooser, said, Interleave(rankings), allowed), std::back_inserter(route.ruled));
    route.changed |= !std::ranges::all_of(route.ruled, is_offered);
  }
  if (!route.changed) return route;

  route.ranked = Interleave(rankings);
  route.ranked.resize(std::min(route.ranked.size(), kBestMatches));
  route.companions = Companions(*agent.router(), model, rankings, offered, allowed);
  if (subjects.size() > 1) {  // Each request gets its best tool, however many they are.
    for (const std::vector<Hit>& hits : rankings) {
      if (!hits.empty()) route.ruled.push_back(hits.front().id);
    }
  }
  std::vector<size_t> next;
  for (const size_t tool : absl::MakeSpan(route.ranked).subspan(0, kBeforeRecent))
    std::ranges::copy(Lookups(agent, tool), std::back_inserter(next));
  next.insert(next.end(), used.begin(), used.end());
  route.ranked.insert(route.ranked.begin() + std::min(kBeforeRecent, route.ranked.size()), next.begin(), next.end());
  std::erase_if(route.ranked, forbidden);
  return route;
}

}  // namespace contextd
