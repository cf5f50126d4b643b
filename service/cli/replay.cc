#include "service/cli/replay.h"

#include <cstdlib>
#include <iostream>

#include "absl/cleanup/cleanup.h"
#include "contextd/v1/session.pb.h"
#include "memory/store/users.h"
#include "service/cli/ledger.h"
#include "service/cli/transcript.h"
#include "service/engine/agent_files.h"
#include "service/rpc/client.h"
#include "service/rpc/server.h"

namespace contextd {
namespace {

absl::Status ReplayOne(const Transcript& transcript, const v1::Agent& agent, const ReplayOptions& options,
                       const Client& client, Ledger& ledger) {
  v1::AssembleContextRequest request;
  request.set_user_id(absl::StrCat("replay-", RandomStamp()));
  request.set_session_id("replay");
  request.set_model(!options.model.empty() ? options.model : !transcript.model.empty() ? transcript.model : "gpt-4o");
  request.set_format(v1::FORMAT_OPENAI_CHAT);
  *request.mutable_agent() = agent;
  if (agent.tools_json().empty()) request.mutable_agent()->set_tools_json(transcript.tools_json);
  const absl::Cleanup tidy = [&] {
    v1::DeleteSessionRequest deletion;
    deletion.set_user_id(request.user_id());
    deletion.set_session_id(request.session_id());
    client.Call<v1::DeleteSessionResponse>(deletion).IgnoreError();
  };

  ledger.BeginConversation();
  const std::vector<Json>& messages = transcript.messages;
  const auto is_reply = [&](size_t i) { return messages[i]["role"].text == "assistant"; };
  const auto is_system = [](const Json& message) {
    return message["role"].text == "system" || message["role"].text == "developer";
  };
  const size_t prompt_end = std::ranges::find_if_not(messages, is_system) - messages.begin();
  size_t sent = agent.system().empty() ? 0 : prompt_end;
  // The model was called before each run of replies, and is due to be called after a last request or result.
  for (size_t end = prompt_end + 1; end <= messages.size(); ++end) {
    if (is_reply(end - 1) || (end < messages.size() && !is_reply(end))) continue;
    Json turn = Json::Array();
    turn.items.assign(messages.data() + sent, messages.data() + end);
    request.mutable_turn()->set_messages_json(turn.Dump());
    ASSIGN_OR_RETURN(const auto reply, Within(absl::StrCat("messages ", sent, " to ", end - 1),
                                              client.Call<v1::AssembleContextResponse>(request)));
    ledger.Add(reply);
    sent = end;
  }
  return sent > prompt_end ? absl::OkStatus() : Invalid("there is no user message to assemble a request for");
}

absl::Status ReplayAll(const std::vector<Transcript>& transcripts, const v1::Agent& agent, const ReplayOptions& options,
                       const std::string& address) {
  const Client client(address);
  Ledger ledger;
  for (size_t i = 0; i < transcripts.size(); ++i) {
    const std::string place =
        transcripts.size() == 1 ? options.file : absl::StrCat(options.file, ": conversation ", i + 1);
    RETURN_IF_ERROR(Within(place, ReplayOne(transcripts[i], agent, options, client, ledger)));
  }
  std::cout << (options.json ? ledger.AsJson() : ledger.AsTable());
  return absl::OkStatus();
}

}  // namespace

absl::Status Replay(const ReplayOptions& options) {
  ASSIGN_OR_RETURN(const std::vector<Transcript> transcripts, ReadTranscripts(options.file));
  v1::Agent agent;
  if (!options.agent_file.empty()) {
    ASSIGN_OR_RETURN(agent, ReadAgentFile(options.agent_file));
  }
  if (!options.profile.empty()) agent.set_profile(options.profile);
  if (options.history) agent.mutable_budget()->set_history(*options.history);
  if (!options.server.empty()) return ReplayAll(transcripts, agent, options, options.server);

  std::string folder = std::filesystem::temp_directory_path() / "contextd-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return absl::ErrnoToStatus(errno, "cannot make a temporary folder");
  const absl::Cleanup tidy = [&] { std::filesystem::remove_all(folder); };
  ServerOptions temporary{.engine = options.engine, .listen = "127.0.0.1:0", .metrics_listen = ""};
  temporary.engine.data_dir = folder;
  ASSIGN_OR_RETURN(const std::unique_ptr<Server> server, Server::Start(temporary));
  return ReplayAll(transcripts, agent, options, server->address());
}

}  // namespace contextd
