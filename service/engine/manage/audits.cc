#include "service/engine/manage/audits.h"

#include "memory/session/message.h"
#include "service/agent/catalog.h"
#include "service/audit/traffic.h"
#include "service/engine/assemble_request.h"
#include "service/engine/checks.h"
#include "service/engine/read_turn.h"
#include "service/formats/tokens.h"

namespace contextd {
namespace {

// Of more model calls than this, an even sample is assembled.
constexpr size_t kMostCalls = 500;

v1::Role RoleAt(const Turn& turn, size_t at) { return turn.messages[at].entry.message().role(); }

// Whether the model was called, or is due to be, after the message at `at`.
bool PrecedesCall(const Turn& turn, size_t at) {
  return (RoleAt(turn, at) == v1::ROLE_USER || RoleAt(turn, at) == v1::ROLE_TOOL) &&
         (at + 1 == turn.messages.size() || RoleAt(turn, at + 1) == v1::ROLE_ASSISTANT);
}

absl::StatusOr<std::vector<Turn>> ReadTranscripts(const v1::AuditAgentRequest& request, bool has_prompt) {
  std::vector<Turn> conversations;
  size_t messages = 0;
  for (const v1::Transcript& transcript : request.transcripts()) {
    const std::string path = absl::StrCat("transcripts[", conversations.size(), "]");
    v1::Turn given;
    given.set_messages_json(transcript.messages_json());
    *given.mutable_messages() = transcript.messages();
    Turn& turn = conversations.emplace_back();
    ASSIGN_OR_RETURN(turn, Within(path, ReadTurn(given, absl::UnixEpoch())));
    const auto talk = std::ranges::find_if(
        turn.messages, [](const StoredMessage& row) { return row.entry.message().role() != v1::ROLE_SYSTEM; });
    if (talk == turn.messages.end()) return Invalid(path, ": there are no messages");
    if (has_prompt) turn.messages.erase(turn.messages.begin(), talk);
    turn.add_original = Turn().add_original;  // Nothing is stored.
    messages += turn.messages.size();
    if (messages > kMostMessagesPerTurn)
      return Invalid("transcripts: more than ", Grouped(kMostMessagesPerTurn), " messages");
  }
  return conversations;
}

// Gathers the findings of many calls.
class Auditor {
 public:
  Auditor(const Chooser& chooser, TokenCounter counter)
      : chooser_(chooser), counter_(counter), traffic_(chooser.input.agent, chooser.input.model) {}

  // Assembles every `stride`th call.
  absl::Status Replay(const Turn& conversation, size_t stride) {
    traffic_.AddConversation(conversation);
    Session session;
    Turn pending{.field = "messages", .do_not_remember = true};
    for (size_t at = 0; at < conversation.messages.size(); ++at) {
      pending.messages.push_back(conversation.messages[at]);
      if (!PrecedesCall(conversation, at) || seen_++ % stride != 0) continue;
      RETURN_IF_ERROR(chooser_.call.Check());
      RETURN_IF_ERROR(AppendLoaded(chooser_.call, pending, counter_, session));
      pending.messages.clear();
      ASSIGN_OR_RETURN(const Assembly assembly, AssembleRequest(chooser_, /*retriever=*/nullptr, {}, session));
      traffic_.AddCall(assembly.reply);
      ++calls_;
      for (const v1::Finding& finding : assembly.findings) {
        found_.try_emplace({finding.code(), finding.fix()}, finding, 0).first->second.second += finding.tokens();
      }
    }
    return absl::OkStatus();
  }

  std::vector<v1::Finding> Findings(bool with_traffic) const {
    std::vector<v1::Finding> findings = with_traffic ? traffic_.Findings() : std::vector<v1::Finding>();
    for (const auto& [key, found] : found_)
      findings.emplace_back(found.first).set_tokens(static_cast<int32_t>(found.second / calls_));
    std::ranges::stable_sort(findings, std::greater(), &v1::Finding::tokens);
    return findings;
  }

 private:
  const Chooser& chooser_;
  const TokenCounter counter_;
  TrafficAudit traffic_;
  size_t seen_ = 0;
  int64_t calls_ = 0;
  // The first of each kind, and the tokens of all.
  std::map<std::pair<int, std::string>, std::pair<v1::Finding, int64_t>> found_;
};

int64_t HistoryTokens(const Turn& conversation, const Model& model) {
  int64_t tokens = 0;
  bool opened = false;
  for (const StoredMessage& row : conversation.messages) {
    opened |= row.entry.message().role() != v1::ROLE_SYSTEM;
    tokens += opened ? MessageTokens(row.entry.message(), model) : 0;
  }
  return tokens;
}

}  // namespace

absl::StatusOr<v1::GetModelResponse> Audits::GetModel(CallContext& /*call*/, const v1::GetModelRequest& request) {
  RETURN_IF_ERROR(CheckId(request.model(), "model"));
  const Model model = catalog_.FindModel(request.model(), v1::FORMAT_UNSPECIFIED);
  v1::GetModelResponse reply;
  *reply.mutable_model() = *model.facts;
  reply.set_known(model.known);
  if (const std::optional<double> price = catalog_.FindInputPrice(request.model())) reply.set_input_price(*price);
  if (const std::optional<double> price = catalog_.FindOutputPrice(request.model())) reply.set_output_price(*price);
  return reply;
}

absl::StatusOr<v1::AuditAgentResponse> Audits::Audit(CallContext& call, const v1::AuditAgentRequest& request) {
  RETURN_IF_ERROR(CheckOptionalId(request.model(), "model"));
  ASSIGN_OR_RETURN(const Agents::Resolved resolved, agents_.Resolve(call, request));
  ASSIGN_OR_RETURN(std::vector<Turn> conversations,
                   ReadTranscripts(request, !IsBlank(resolved.agent->definition().system())));
  const Model model =
      catalog_.FindModel(request.model().empty() ? kAssumedModel : request.model(), v1::FORMAT_UNSPECIFIED);

  v1::AuditAgentResponse reply;
  std::vector<int64_t> sizes;
  size_t calls = 0;
  for (const Turn& conversation : conversations) {
    sizes.push_back(HistoryTokens(conversation, model));
    for (size_t at = 0; at < conversation.messages.size(); ++at) calls += PrecedesCall(conversation, at) ? 1 : 0;
  }
  if (!sizes.empty()) *reply.mutable_history() = AdviseHistory(sizes, model);
  if (calls == 0)
    *conversations.emplace_back().messages.emplace_back().entry.mutable_message() = TextMessage(v1::ROLE_USER, "Hello");

  const v1::AssembleContextRequest typed;
  const Params params;
  const AssemblyInput input{typed, *resolved.agent, resolved.background(), model, params};
  const Chooser chooser{call, input, texts_, embedder_, reranker_};
  Auditor auditor(chooser, catalog_.counter());
  for (size_t i = 0; i < conversations.size(); ++i) {
    const absl::Status status = auditor.Replay(conversations[i], 1 + (calls / kMostCalls));
    RETURN_IF_ERROR(calls == 0 ? status : Within(absl::StrCat("transcripts[", i, "]"), status));
  }
  for (v1::Finding& finding : auditor.Findings(calls > 0)) *reply.add_findings() = std::move(finding);
  return reply;
}

}  // namespace contextd
