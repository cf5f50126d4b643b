#include "service/engine/calls/explain_agent.h"

#include "absl/strings/str_join.h"
#include "memory/long_term/knowledge_search.h"
#include "memory/store/tables/memories.h"
#include "service/audit/absence.h"

namespace contextd {
namespace {

constexpr int kMostOfAKind = 20;
constexpr int64_t kPage = 256;
constexpr int kMostChunks = 100'000;
constexpr size_t kMostNamed = 10;

bool WasOmitted(const v1::GetCallResponse& report, v1::OmissionReason reason, const std::string& name) {
  return std::ranges::any_of(report.omissions(), [&](const v1::Omission& each) {
    return each.reason() == reason && std::ranges::count(each.names(), name) > 0;
  });
}

class Finder {
 public:
  Finder(const v1::GetCallResponse& report, const Phrase& phrase, v1::ExplainPhraseResponse& reply)
      : report_(report), phrase_(phrase), reply_(reply) {}

  void SearchGuidance(const v1::Agent& agent) {
    const auto id_of = [](const auto& each, int at) { return each.id().empty() ? absl::StrCat(at + 1) : each.id(); };
    for (int at = 0; at < agent.rules_size(); ++at) {
      const std::string id = id_of(agent.rules(at), at);
      const Absence absence = WasOmitted(report_, v1::OMISSION_REASON_RULE_NO_ROOM, id)
                                  ? Absence{"budget.guidance had no room for it", "raise budget.guidance"}
                                  : Absence{"the request did not bear on it",
                                            "give the rule `keywords` that the request has, or move it into `system`"};
      Add("Rule " + id, agent.rules(at).text(), v1::PRESENCE_INSTRUCTIONS, absence);
    }
    for (int at = 0; at < agent.examples_size(); ++at) {
      const v1::Example& example = agent.examples(at);
      Add("Example " + id_of(example, at), absl::StrCat(example.request(), "\n", example.reply()),
          v1::PRESENCE_INSTRUCTIONS, {"the request was not like it, or others were more so", "move it into `system`"});
    }
  }

  void SearchTool(const std::string& name, absl::string_view definition) {
    Absence absence{"the catalogue is routed, and other tools matched the request better",
                    absl::StrCat("set tool_options.", name, ".pinned")};
    absence.patch.Add("tool_options", Json::Object().Add(name, Json::Object().Add("pinned", Json::Bool(true))));
    if (WasOmitted(report_, v1::OMISSION_REASON_TOOL_NOT_ALLOWED, name))
      absence = {"the caller did not allow it", "name it in allowed_tools, or use a stage that has it"};
    Add("Tool " + name, definition, v1::PRESENCE_TOOLS, absence,
        std::ranges::count(report_.routing().offered_tools(), name) > 0);
  }

  absl::Status SearchKnowledge(const CallContext& call, Transaction& txn, const v1::RetrievalOptions& options) {
    int read = 0;
    for (int64_t after = 0; !options.collections().empty() && read < kMostChunks; read += kPage) {
      RETURN_IF_ERROR(call.Check());
      ASSIGN_OR_RETURN(const std::vector<storage::Memory> chunks,
                       ReadMemoriesAfter(txn, Scope::OfKnowledge(call.tenant(), ""), after, kPage));
      if (chunks.empty()) break;
      after = chunks.back().id();
      for (const storage::Memory& chunk : chunks) {
        if (std::ranges::count(options.collections(), chunk.memory_namespace()) == 0 || !phrase_.Find(chunk.text()))
          continue;
        ASSIGN_OR_RETURN(const bool served, MayServe(txn, call.tenant(), chunk.id(), Audiences::OfCaller(call)));
        if (!served && !call.reads_all_knowledge) continue;
        Add(absl::StrCat("Document ", chunk.source(), " of ", chunk.memory_namespace()), chunk.text(),
            v1::PRESENCE_DOCUMENTS,
            {"this passage was not among those that matched the request best",
             "raise retrieval.max_passages and budget.retrieved, or send it as a pinned document; SearchKnowledge "
             "shows its rank"});
      }
    }
    if (read >= kMostChunks)
      reply_.add_unsearched(absl::StrCat("the knowledge beyond its first ", Grouped(kMostChunks), " passages"));
    return absl::OkStatus();
  }

 private:
  void Add(const std::string& place, absl::string_view text, v1::Presence presence, const Absence& absence,
           bool may_be_seen = true) {
    const std::optional<std::string> excerpt = phrase_.Find(text);
    if (!excerpt) return;
    if (++told_[presence] > kMostOfAKind) return reply_.set_more_sources(reply_.more_sources() + 1);
    v1::Source& source = *reply_.add_sources();
    source.set_place(place);
    source.set_excerpt(*excerpt);
    source.set_presence(presence);
    if (!may_be_seen || std::ranges::count(reply_.sightings(), presence, &v1::Sighting::presence) == 0)
      Leave(absence, source);
  }

  const v1::GetCallResponse& report_;
  const Phrase& phrase_;
  v1::ExplainPhraseResponse& reply_;
  std::map<v1::Presence, int> told_;
};

}  // namespace

absl::Status ExplainInAgent(const CallContext& call, Transaction& txn, const v1::GetCallResponse& report,
                            const Agent* agent, const Phrase& phrase, v1::ExplainPhraseResponse& reply) {
  Finder finder(report, phrase, reply);
  if (agent != nullptr) {
    finder.SearchGuidance(agent->definition());
    for (const v1::Tool& tool : agent->tools())
      finder.SearchTool(tool.name(), absl::StrCat(tool.name(), ": ", tool.description(), " ", tool.parameters_json()));
    RETURN_IF_ERROR(finder.SearchKnowledge(call, txn, agent->settings().retrieval()));
  }
  for (const v1::Omission& omission : report.omissions()) {
    const v1::OmissionReason reason = omission.reason();
    const bool of_tools =
        reason == v1::OMISSION_REASON_TOOL_NOT_ROUTED || reason == v1::OMISSION_REASON_TOOL_NOT_ALLOWED;
    const bool of_documents =
        reason == v1::OMISSION_REASON_DOCUMENT_NOT_SELECTED || reason == v1::OMISSION_REASON_DOCUMENT_EXCERPTED;
    const bool is_known = agent != nullptr && !of_documents && (!of_tools || !agent->tools().empty());
    if (is_known || !reply.sightings().empty() ||
        (!of_tools && !of_documents && reason != v1::OMISSION_REASON_RULE_NO_ROOM))
      continue;
    const std::vector<std::string> names(omission.names().begin(), omission.names().end());
    for (size_t at = 0; of_tools && at < names.size(); ++at) finder.SearchTool(names[at], names[at]);
    reply.add_unsearched(
        absl::StrCat(of_tools       ? "tools"
                     : of_documents ? "documents"
                                    : "rules",
                     " that came with the request, and were left out",
                     reason == v1::OMISSION_REASON_DOCUMENT_EXCERPTED ? " in part: " : ": ",
                     absl::StrJoin(absl::MakeConstSpan(names).first(std::min(names.size(), kMostNamed)), ", "),
                     names.size() > kMostNamed ? ", …" : "", of_documents ? "; a pinned document is sent whole" : ""));
  }
  return absl::OkStatus();
}

}  // namespace contextd
