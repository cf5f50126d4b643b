#include "service/cli/commands/doctor.h"

#include <iostream>

#include "absl/strings/str_format.h"
#include "base/enum_word.h"
#include "base/files.h"
#include "base/status.h"
#include "contextd/v1/audit.pb.h"
#include "service/cli/connection.h"
#include "service/cli/logs/log_files.h"
#include "service/cli/printing.h"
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

std::string Report(const v1::AuditAgentResponse& audit, const v1::Agent& agent) {
  std::string text = audit.findings().empty() ? "Nothing found.\n" : "tokens a call\n";
  for (const v1::Finding& finding : audit.findings()) {
    absl::StrAppendFormat(&text, "%8s  %s%s: %s\n%10sfix: %s\n", Grouped(finding.tokens()),
                          EnumWord(v1::WarningCode_Name(finding.code()), "WARNING_CODE_"),
                          Accepts(agent, finding) ? " (accepted)" : "", finding.problem(), "", finding.fix());
  }
  if (!audit.has_history())
    return text + "\nGive transcripts too, to find stale and irrelevant tokens and a history budget.\n";
  if (agent.profile() == "auto") return text;
  return absl::StrCat(text, "\nSuggested budget.history: ", Grouped(audit.history().budget()), ", which holds ",
                      audit.history().covered(), " of ", audit.history().transcripts(), " transcripts whole.\n");
}

}  // namespace

absl::Status Doctor(const DoctorOptions& options) {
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
  } else if (transcripts.front().from_coding_agent) {
    agent.set_profile("auto");
  }
  for (const Transcript& transcript : transcripts) {
    if (agent.tools_json().empty()) agent.set_tools_json(transcript.tools_json);
    if (request.model().empty()) request.set_model(transcript.model);
    request.add_transcripts()->mutable_messages()->Assign(transcript.messages.begin(), transcript.messages.end());
  }
  ASSIGN_OR_RETURN(const auto audit, Within(options.agent, connection->client().Call<v1::AuditAgentResponse>(request)));

  ASSIGN_OR_RETURN(const std::string json, options.json ? ToJson(audit) : "");
  std::cout << (options.json ? json + "\n" : Report(audit, agent)) << std::flush;
  const bool clean =
      std::ranges::all_of(audit.findings(), [&](const v1::Finding& each) { return Accepts(agent, each); });
  return clean || !options.strict ? absl::OkStatus() : absl::FailedPreconditionError("the audit has findings");
}

}  // namespace contextd
