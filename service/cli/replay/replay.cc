#include "service/cli/replay/replay.h"

#include <fstream>
#include <iostream>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/enum_word.h"
#include "base/fingerprint.h"
#include "base/unicode.h"
#include "contextd/v1/session.pb.h"
#include "memory/session/message.h"
#include "memory/store/tables/users.h"
#include "retrieval/text/blocks.h"
#include "service/agent/catalog.h"
#include "service/cli/connection.h"
#include "service/cli/documents/document_files.h"
#include "service/cli/logs/log_files.h"
#include "service/cli/progress.h"
#include "service/cli/replay/ledger_page.h"
#include "service/cli/replay/ledger_text.h"
#include "service/cli/replay/show.h"
#include "service/engine/checks.h"
#include "service/engine/manage/agent_files.h"

namespace contextd {
namespace {

constexpr size_t kCauseBytes = 200;
// A longer run ends in its summary alone.
constexpr int kMostRows = 40;
constexpr absl::string_view kStandIn =
    R"([{"name": "unlogged_tools", "description": "Stands for the agent's own tools, which its log does not describe.", "input_schema": {"type": "object"}}])";

bool Holds(const Json& json, const std::string& text) {
  return absl::StrContains(json.text, text) ||
         std::ranges::any_of(json.items, [&](const Json& item) { return Holds(item, text); });
}

bool Holds(const v1::Message& message, const std::string& text) {
  return absl::StrContains(TextOf(message), text) ||
         std::ranges::any_of(message.tool_calls(), [&](const v1::ToolCall& call) {
           return absl::StrContains(call.name(), text) || absl::StrContains(call.arguments_json(), text);
         });
}

// Gives each string of the command line to the transcripts that hold it before their last reply.
absl::Status ShareOut(const std::vector<std::string>& strings, std::vector<Transcript>& transcripts) {
  for (const std::string& text : strings) {
    bool found = false;
    for (Transcript& transcript : transcripts) {
      auto end = transcript.messages.end();
      while (end != transcript.messages.begin() && end[-1].role() == v1::ROLE_ASSISTANT) --end;
      const bool said =
          std::any_of(transcript.messages.begin(), end, [&](const v1::Message& each) { return Holds(each, text); });
      // With one transcript it may as well come from a document or a rule.
      if (text.empty() || (!said && transcripts.size() > 1)) continue;
      transcript.must_survive.push_back(text);
      found = true;
    }
    if (!found) return Invalid("--must_survive: no transcript holds ", Quoted(text));
  }
  return absl::OkStatus();
}

absl::Status AddDocuments(const std::string& folder, v1::AssembleContextRequest& request) {
  ASSIGN_OR_RETURN(const DocumentFiles found, FindDocumentFiles(folder));
  for (const std::filesystem::path& file : found.files) {
    const auto documents = ReadDocumentFile(folder, file, "replay");
    if (!documents.ok()) {
      if (MustBeRead(file)) return documents.status();
      std::cerr << "skipped " << documents.status().message() << "\n";
      continue;
    }
    for (const v1::KnowledgeDocument& read : *documents) {
      v1::Document& document = *request.add_documents();
      document.set_id(read.document_id());
      document.set_text(read.text());
      document.set_title(read.title());
      document.set_url(read.url());
    }
  }
  return request.documents().empty() ? Invalid(folder, " holds no documents") : absl::OkStatus();
}

std::string CauseOf(const v1::Message& message) {
  const std::string text = TextOf(message);
  return absl::StrCat(EnumWord(v1::Role_Name(message.role()), "ROLE_"), ": ", Prefix(text, kCauseBytes),
                      text.size() > kCauseBytes ? "…" : "");
}

size_t PromptEnd(const Transcript& transcript) {
  const auto is_system = [](const v1::Message& message) { return message.role() == v1::ROLE_SYSTEM; };
  return std::ranges::find_if_not(transcript.messages, is_system) - transcript.messages.begin();
}

// How many messages there were at each call. The model was called before each run of replies, and is due to be called
// after a last request or result.
std::vector<size_t> CallPoints(const Transcript& transcript) {
  const std::vector<v1::Message>& messages = transcript.messages;
  const auto is_reply = [&](size_t i) { return messages[i].role() == v1::ROLE_ASSISTANT; };
  std::vector<size_t> points;
  for (size_t end = PromptEnd(transcript) + 1; end <= messages.size(); ++end) {
    if (!is_reply(end - 1) && (end == messages.size() || is_reply(end))) points.push_back(end);
  }
  return points;
}

struct Run {
  const ReplayOptions& options;
  const Client& client;
  Progress& progress;
};

// Fills in what the command line and the agent file leave to the transcript.
absl::StatusOr<Pricing> Complete(const Transcript& transcript, const Run& run, v1::AssembleContextRequest& request) {
  v1::Agent& agent = *request.mutable_agent();
  const bool as_logged = request.model().empty() && agent.system().empty() && agent.tools_json().empty();
  if (request.model().empty()) request.set_model(transcript.model.empty() ? kAssumedModel : transcript.model);
  if (request.format() == v1::FORMAT_UNSPECIFIED) request.set_format(transcript.format);
  if (agent.tools_json().empty()) agent.set_tools_json(transcript.tools_json);
  // Claude takes no calls without tools. The server's own stand-in would come with the first call, and break the cache.
  const auto calls = [](const v1::Message& message) { return !message.tool_calls().empty(); };
  if (agent.tools_json().empty() && request.format() == v1::FORMAT_ANTHROPIC &&
      std::ranges::any_of(transcript.messages, calls))
    agent.set_tools_json(std::string(kStandIn));
  v1::GetModelRequest question;
  question.set_model(request.model());
  ASSIGN_OR_RETURN(const auto facts, run.client.Call<v1::GetModelResponse>(question));
  Pricing pricing = Pricing::Of(transcript, request.model(), facts, as_logged);
  pricing.profile = agent.profile().empty() ? "auto" : agent.profile();
  if (run.options.price) pricing.input_price = run.options.price;
  if (pricing.long_cache && request.format() == v1::FORMAT_ANTHROPIC)
    request.set_params_json(R"({"cache_control": {"type": "ephemeral", "ttl": "1h"}})");
  return pricing;
}

// Names that a person can find in the inspector. Each conversation still has memories of its own.
void NameAfter(const Transcript& transcript, const ReplayLedger& ledger, v1::AssembleContextRequest& request) {
  const std::string file = OneLine(std::filesystem::path(transcript.name).filename().string());
  const size_t number = ledger.conversations.size() + 1;
  request.set_session_id(absl::StrCat(number, "-", IsUtf8(file) ? Prefix(file, kLongestId / 2) : ""));
  request.set_memory_namespace(request.session_id());
}

absl::Status ReplayOne(const Transcript& transcript, v1::AssembleContextRequest request, const Run& run,
                       ReplayLedger& ledger) {
  const Client& client = run.client;
  if (!run.options.serve) request.set_user_id(absl::StrCat("replay-", RandomStamp()));
  request.set_session_id("replay");
  if (run.options.serve || run.options.keep) NameAfter(transcript, ledger, request);
  ASSIGN_OR_RETURN(Pricing pricing, Complete(transcript, run, request));
  const absl::Cleanup tidy = [&] {
    if (run.options.serve || run.options.keep) return;
    v1::DeleteSessionRequest deletion;
    deletion.set_user_id(request.user_id());
    deletion.set_session_id(request.session_id());
    client.Call<v1::DeleteSessionResponse>(deletion).IgnoreError();
  };
  ReplayLedger::Conversation& conversation =
      ledger.conversations.emplace_back(ReplayLedger::Conversation{transcript.name, std::move(pricing)});
  const std::vector<v1::Message>& messages = transcript.messages;
  size_t sent = request.agent().system().empty() ? 0 : PromptEnd(transcript);
  int64_t seconds = 0;
  v1::AssembleContextResponse reply;
  v1::Rehearsal& rehearsal = *request.mutable_rehearsal();
  for (const size_t end : CallPoints(transcript)) {
    v1::Turn& turn = *request.mutable_turn();
    turn.clear_messages();
    for (size_t at = sent; at < end; ++at) *turn.add_messages() = messages[at];
    // A message without a time takes that of the one before it.
    const int64_t before = seconds;
    for (const v1::Message& message : turn.messages())
      seconds = message.has_time() ? message.time().seconds() : seconds;
    if (seconds > 0) turn.mutable_time()->set_seconds(seconds);
    const std::string place = absl::StrCat("messages ", sent, " to ", end - 1);
    if (Pricing& prices = conversation.pricing; conversation.calls.empty() && prices.first_billed > 0) {
      v1::AssembleContextRequest preview = request;
      preview.set_preview(true);
      ASSIGN_OR_RETURN(reply, Within(place, client.Call<v1::AssembleContextResponse>(preview)));
      rehearsal.set_unlogged_tokens(prices.unlogged_tokens = std::max(0, prices.first_billed - reply.input_tokens()));
    }
    ASSIGN_OR_RETURN(reply, Within(place, client.Call<v1::AssembleContextResponse>(request)));
    ledger.Add(reply, before > 0 ? seconds - before : 0, CauseOf(messages[end - 1]));
    run.progress.Advance();
    sent = end;
  }
  ASSIGN_OR_RETURN(const Json last, Json::Parse(reply.request_json()));
  for (const std::string& text : transcript.must_survive) {
    if (!Holds(last, text)) conversation.lost.push_back(text);
  }
  ledger.Close(transcript.calls_left_out);
  return absl::OkStatus();
}

// What every call of one agent's replay starts from.
absl::StatusOr<v1::AssembleContextRequest> BaseRequest(const std::string& agent_file, const ReplayOptions& options) {
  v1::AssembleContextRequest request;
  request.set_model(options.model);
  v1::Format format = v1::FORMAT_UNSPECIFIED;
  v1::Format_Parse("FORMAT_" + absl::AsciiStrToUpper(options.format), &format);
  request.set_format(format);
  v1::Agent& agent = *request.mutable_agent();
  if (!agent_file.empty()) {
    ASSIGN_OR_RETURN(agent, ReadAgentFile(agent_file));
  }
  if (!options.profile.empty()) agent.set_profile(options.profile);
  if (options.history) agent.mutable_budget()->set_history(*options.history);
  if (!options.documents_dir.empty()) RETURN_IF_ERROR(AddDocuments(options.documents_dir, request));
  return request;
}

}  // namespace

absl::Status Replay(const ReplayOptions& options) {
  if (options.agent_files.size() > 2) return Invalid("--agent: give one, or two to compare");
  if (options.serve && !options.server.address.empty())
    return Invalid("--serve starts a server of its own; leave out --server, and unset CONTEXTD_SERVER");
  ASSIGN_OR_RETURN(std::vector<Transcript> transcripts, ReadTranscripts(options.transcripts));
  RETURN_IF_ERROR(ShareOut(options.must_survive, transcripts));
  std::vector<ReplayLedger> ledgers;
  std::vector<v1::AssembleContextRequest> requests;
  for (const std::string& file : options.agent_files.empty() ? std::vector<std::string>(1) : options.agent_files) {
    ASSIGN_OR_RETURN(requests.emplace_back(), BaseRequest(file, options));
    requests.back().set_user_id(ledgers.empty() ? "replay" : "replay with the second agent");
    ledgers.push_back({.name = file.empty() ? "no agent file" : file});
  }
  ASSIGN_OR_RETURN(const auto connection,
                   Connection::Open(options.server, options.engine, options.serve ? options.http_listen : ""));
  size_t lost = 0;
  size_t calls = 0;
  for (const Transcript& transcript : transcripts) calls += CallPoints(transcript).size() * ledgers.size();
  Progress progress("calls", calls);
  const bool one_file = options.transcripts.size() == 1 && !std::filesystem::is_directory(options.transcripts[0]);
  for (size_t i = 0; i < ledgers.size(); ++i) {
    for (const Transcript& transcript : transcripts) {
      const size_t before = ledgers[i].conversations.size();
      const absl::Status status = Within(
          transcript.name, ReplayOne(transcript, requests[i], {options, connection->client(), progress}, ledgers[i]));
      // A message that the server refuses spoils its own conversation alone. Two agents must be compared on the same.
      if (absl::IsInvalidArgument(status) && absl::StrContains(status.message(), "turn.messages") && !one_file &&
          ledgers.size() == 1 && transcript.must_survive.empty()) {
        std::cerr << "skipped " << status.message() << "\n";
        ledgers[i].conversations.resize(before);
        continue;
      }
      RETURN_IF_ERROR(ledgers.size() > 1 ? Within(ledgers[i].name, status) : status);
      lost += ledgers[i].conversations.back().lost.size();
    }
  }
  if (ledgers[0].conversations.empty()) return Invalid("no conversation could be replayed");

  const bool by_call = options.calls || (one_file && ledgers[0].totals.calls <= kMostRows);
  std::cout << (options.json ? LedgerJson(ledgers) : LedgerTable(ledgers, by_call)) << std::flush;
  if (!options.html_file.empty() && !(std::ofstream(options.html_file) << LedgerPage(ledgers) << std::flush))
    return absl::ErrnoToStatus(errno, "--html: cannot write " + options.html_file);
  if (options.serve) ShowUntilStopped(absl::StrCat("http://", connection->http_address(), "/ui/"));
  if (lost == 0) return absl::OkStatus();
  return absl::FailedPreconditionError(absl::StrCat(lost, lost == 1 ? " string" : " strings", " did not survive"));
}

}  // namespace contextd
