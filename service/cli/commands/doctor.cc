#include "service/cli/commands/doctor.h"

#include <iostream>

#include "absl/strings/str_format.h"
#include "base/enum_word.h"
#include "base/files.h"
#include "base/status.h"
#include "contextd/v1/audit.pb.h"
#include "contextd/v1/calls.pb.h"
#include "service/cli/connection.h"
#include "service/cli/local.h"
#include "service/cli/logs/log_files.h"
#include "service/cli/printing.h"
#include "service/engine/checks.h"
#include "service/engine/manage/agent_files.h"

namespace contextd {
namespace {

// An agent is one file of YAML or JSON, or an id.
bool NamesTranscripts(const std::string& path) {
  std::error_code error;
  if (std::filesystem::is_directory(path, error) || EndingOf(path) == ".jsonl") return true;
  return EndingOf(path) == ".json" && ReadTranscripts({path}).ok();
}

absl::StatusOr<v1::Agent> FindAgent(const DoctorOptions& options, const Client& client) {
  const bool has_agents = !options.server.address.empty() || !options.engine.agents_dir.empty();
  if (std::error_code error; !has_agents || std::filesystem::is_regular_file(options.agent, error))
    return ReadAgentFile(options.agent);
  v1::GetAgentRequest request;
  request.set_agent_id(options.agent);
  ASSIGN_OR_RETURN(const auto found, client.Call<v1::GetAgentResponse>(request));
  return found.agent();
}

bool Accepts(const v1::Agent& agent, const v1::Finding& finding) {
  return std::ranges::count(agent.accepted_findings(), finding.code()) > 0;
}

// `past` tells how many past calls the findings are from too.
std::string Report(const v1::AuditAgentResponse& audit, const v1::Agent& agent, const v1::AuditCallsResponse& past) {
  std::string text = audit.findings().empty() ? "Nothing found.\n" : "tokens a call\n";
  for (const v1::Finding& finding : audit.findings()) {
    absl::StrAppendFormat(&text, "%8s  %s%s: %s\n%10sfix: %s\n", Grouped(finding.tokens()),
                          EnumWord(v1::WarningCode_Name(finding.code()), "WARNING_CODE_"),
                          Accepts(agent, finding) ? " (accepted)" : "", Printable(finding.problem()), "",
                          Printable(finding.fix()));
  }
  if (past.calls() > 0) {
    absl::StrAppend(&text, "\nRead ", Grouped(past.calls()), " past calls of ", past.sessions(),
                    past.sessions() == 1 ? " session.\n" : " sessions.\n");
    if (!audit.has_history()) return text;
  }
  if (!audit.has_history())
    return text + "\nGive transcripts too, to find stale and irrelevant tokens and a history budget.\n";
  if (agent.profile().empty() || agent.profile() == "auto") return text;
  return absl::StrCat(text, "\nSuggested budget.history: ", Grouped(audit.history().budget()), ", which holds ",
                      audit.history().covered(), " of ", audit.history().transcripts(), " transcripts whole.\n");
}

absl::StatusOr<v1::AuditCallsResponse> AuditPastCalls(const std::string& agent_id, const Client& client) {
  v1::AuditCallsRequest request;
  request.set_agent_id(agent_id);
  return client.Call<v1::AuditCallsResponse>(request);
}

absl::Status Print(const DoctorOptions& options, v1::AuditAgentResponse audit, const v1::Agent& agent,
                   const v1::AuditCallsResponse& past) {
  // The agent's own audit foresees some of its calls' warnings.
  const auto foreseen = audit.findings();
  v1::AuditCallsResponse added;
  for (const v1::Finding& finding : past.findings()) {
    if (std::ranges::count(foreseen, finding.code(), &v1::Finding::code) == 0) *added.add_findings() = finding;
  }
  audit.mutable_findings()->MergeFrom(added.findings());
  std::stable_sort(audit.mutable_findings()->begin(), audit.mutable_findings()->end(),
                   [](const v1::Finding& a, const v1::Finding& b) { return a.tokens() > b.tokens(); });
  ASSIGN_OR_RETURN(const std::string json, options.json ? ToJson(audit) : "");
  std::cout << (options.json ? json + "\n" : Report(audit, agent, past)) << std::flush;
  // Traffic changes from day to day, and must not fail a check of the agent.
  const bool clean = std::ranges::all_of(audit.findings(), [&](const v1::Finding& each) {
    return Accepts(agent, each) || std::ranges::count(added.findings(), each.code(), &v1::Finding::code) > 0;
  });
  return clean || !options.strict ? absl::OkStatus() : absl::FailedPreconditionError("the audit has findings");
}

// The first of them, up to what one call may carry.
absl::Span<const Transcript> AsManyAsFit(absl::Span<const Transcript> transcripts) {
  constexpr size_t kMostBytes = 24 << 20;
  size_t messages = 0;
  size_t bytes = 0;
  for (size_t i = 0; i < transcripts.size(); ++i) {
    messages += transcripts[i].messages.size();
    for (const v1::Message& message : transcripts[i].messages) bytes += message.ByteSizeLong();
    if (i == 0 || (messages <= kMostMessagesPerTurn && bytes <= kMostBytes)) continue;
    std::cerr << "The audit is of the first " << i << " of " << transcripts.size() << " conversations.\n";
    return transcripts.first(i);
  }
  return transcripts;
}

absl::Status DoctorWithoutAgent(const DoctorOptions& options) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Local> local, Local::OpenLast(options.server));
  ASSIGN_OR_RETURN(const LastSession last,
                   options.server.address.empty() ? FindLastSession(local->client()) : LastSession());
  v1::AuditCallsRequest request;
  request.set_user_id(last.user);
  request.set_session_id(last.session);
  ASSIGN_OR_RETURN(const auto past, local->client().Call<v1::AuditCallsResponse>(request));
  if (past.calls() == 0)
    return absl::NotFoundError("the server has no past calls without an agent; give an agent's id");
  return Print(options, {}, {}, past);
}

}  // namespace

absl::Status Doctor(const DoctorOptions& options) {
  if (options.agent.empty()) return DoctorWithoutAgent(options);
  const bool has_agent = !NamesTranscripts(options.agent);
  std::vector<std::string> paths = options.transcripts;
  if (!has_agent) paths.insert(paths.begin(), options.agent);
  ASSIGN_OR_RETURN(const std::vector<Transcript> transcripts, ReadTranscripts(paths));
  ASSIGN_OR_RETURN(const auto connection, Connection::Open(options.server, options.engine));
  v1::AuditAgentRequest request;
  request.set_model(options.model);
  v1::Agent& agent = *request.mutable_agent();
  if (has_agent) {
    ASSIGN_OR_RETURN(agent, FindAgent(options, connection->client()));
  }
  for (const Transcript& transcript : AsManyAsFit(transcripts)) {
    if (agent.tools_json().empty()) agent.set_tools_json(transcript.tools_json);
    if (request.model().empty()) request.set_model(transcript.model);
    request.add_transcripts()->mutable_messages()->Assign(transcript.messages.begin(), transcript.messages.end());
  }
  std::error_code error;
  const bool is_live =
      has_agent && !options.server.address.empty() && !std::filesystem::is_regular_file(options.agent, error);
  ASSIGN_OR_RETURN(const v1::AuditCallsResponse past,
                   is_live ? AuditPastCalls(options.agent, connection->client()) : v1::AuditCallsResponse());
  if (request.model().empty()) request.set_model(past.model());
  ASSIGN_OR_RETURN(const auto audit, Within(options.agent, connection->client().Call<v1::AuditAgentResponse>(request)));
  return Print(options, audit, agent, past);
}

}  // namespace contextd
