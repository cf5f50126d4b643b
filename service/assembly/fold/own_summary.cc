#include "service/assembly/fold/own_summary.h"

#include "absl/strings/str_cat.h"
#include "base/fingerprint.h"
#include "base/status.h"
#include "memory/session/message.h"
#include "memory/session/quotable.h"
#include "memory/summary/excerpts.h"
#include "memory/summary/jobs.h"
#include "memory/summary/plan.h"
#include "memory/summary/transcript.h"
#include "memory/summary/written.h"
#include "retrieval/text/blocks.h"

namespace contextd {
namespace {

int TokensToWrite(const Draft& draft) {
  return SummaryTokens(draft.input.agent.settings().history(), draft.allowance().history());
}

std::string Instruction(const Draft& draft) {
  return Block(
      Label::kInstruction,
      absl::StrCat(
          "This is not from the user. Do not answer the conversation above, and call no tool. Its older messages are "
          "about to be removed, so write the notes that you will need to carry on without them. Cover any earlier "
          "summary too. Use the conversation's language, and at most ",
          TokensToWrite(draft) / 2,
          " words. Keep every number, name, date and identifier exactly, and add none. Where a value was corrected or "
          "a rule lifted, keep only what holds now. Leave out passwords and keys. Reply with only a JSON object: "
          R"("goal", one sentence on what the user wants; "rules", the user's own standing instructions; )"
          R"("conclusions", what was found, done or failed; "decisions", what was agreed or turned down; "todos", )"
          "what is still open. The last four are arrays of short sentences, and may be empty."));
}

// The cache depends on these parameters, so they cannot be dropped, and with them the model could not write notes.
bool DictatesReply(const Draft& draft) {
  const Params& params = draft.input.params;
  return params.needs_a_tool || !params.forced_tools.empty() || params.structures_reply ||
         !draft.output.schema.is_null();
}

absl::StatusOr<std::string> ReplyText(const v1::PutSummaryRequest& request, v1::Format format) {
  v1::Message reply = TextMessage(v1::ROLE_ASSISTANT, request.text());
  if (request.has_response_json()) {
    ASSIGN_OR_RETURN(const Json json, Within("response_json", Json::Parse(request.response_json())));
    ASSIGN_OR_RETURN(Delivery delivery, Within("response_json", ReadMessages(json, format)));
    if (delivery.messages.empty() || delivery.messages.back().message.role() != v1::ROLE_ASSISTANT)
      return Invalid("response_json: holds no reply");
    reply = std::move(delivery.messages.back().message);
  }
  return WithoutThinking(TextOf(reply));
}

// All of the session that the model was shown, for checking its figures against.
std::string SourceOf(const Session& session, int64_t through) {
  const storage::Checkpoint& checkpoint = *session.history.checkpoint;
  std::string source =
      absl::StrCat(session.record.session_context(), "\n", PlanBlock(checkpoint.digest().plan()),
                   ExcerptsBlock(checkpoint.digest()), DigestBlock(checkpoint.digest(), checkpoint.window()));
  for (const storage::Injection& injection : session.frame().injections()) absl::StrAppend(&source, injection.text());
  for (const WindowMessage& item : session.history.window) {
    if (item.sequence() > through) break;
    absl::StrAppend(&source, "\n", TextOf(item.message()));
    for (const v1::ToolCall& call : item.message().tool_calls()) absl::StrAppend(&source, "\n", call.arguments_json());
  }
  return source;
}

// Claude takes no user's block after one.
bool EndsInSystemMessage(const Draft& draft) {
  const std::vector<RenderedMessage>& messages = draft.conversation().messages;
  return draft.input.model.format == v1::FORMAT_ANTHROPIC && !messages.empty() &&
         messages.back().message->role() == v1::ROLE_SYSTEM;
}

bool HoldsPrivateWords(const Session& session) {
  const storage::Digest& digest = session.history.checkpoint->digest();
  return std::ranges::any_of(session.history.window, [](const auto& item) { return item.entry->do_not_remember(); }) ||
         std::ranges::any_of(digest.record().lines(), &storage::Line::do_not_remember) ||
         std::ranges::any_of(digest.summaries(), [](const storage::Summary& summary) {
           return std::ranges::any_of(summary.notes(), &storage::Note::do_not_remember);
         });
}

}  // namespace

FrameEdit AskForOwnSummary(double fullness, const Draft& draft) {
  const Session& session = draft.session();
  if (!session.frame().setting().history().own_summaries() || fullness < kSummariseFrom ||
      session.frame().has_own_summary() || draft.input.request.preview() || DictatesReply(draft) ||
      TokensToWrite(draft) == 0 || EndsUnfinished(session) || EndsInSystemMessage(draft)) {
    return {};
  }
  const int instruction = RenderedMessage::Text(v1::ROLE_USER, Instruction(draft), draft.input.model).tokens;
  if (draft.Tokens(v1::SLOT_HISTORY) + draft.Tokens(v1::SLOT_RETRIEVED) + instruction > draft.Room()) return {};
  storage::OwnSummary asked;
  asked.set_through(session.record.last_sequence());
  // The stamp changes with every fold, rewind and redaction, so no other history ever has this id.
  asked.set_id(absl::StrCat(absl::Hex(session.record.history_stamp()), "-", asked.through()));
  return {.own_summary = std::move(asked)};
}

absl::Status WriteSummaryRequest(const Draft& draft, Prompt prompt, PromptWriter write,
                                 v1::AssembleContextResponse& reply) {
  // A retry of the call that asked is given the request again.
  const storage::OwnSummary& asked = draft.frame().own_summary();
  if (asked.id().empty() || asked.has_summary() || asked.through() != draft.session().record.last_sequence() ||
      DictatesReply(draft)) {
    return absl::OkStatus();
  }
  const Model& model = draft.input.model;
  v1::SummaryRequest& request = *reply.mutable_summary_request();
  request.set_id(asked.id());
  if (model.format == v1::FORMAT_UNSPECIFIED) {
    request.set_instruction(Instruction(draft));
    return absl::OkStatus();
  }
  const v1::Message instruction = TextMessage(v1::ROLE_USER, Instruction(draft));
  prompt.messages.push_back(&instruction);
  prompt.serialized.emplace_back();
  const int wanted = (2 * TokensToWrite(draft)) + draft.input.params.thinking_tokens + draft.input.params.effort_tokens;
  const int spare = model.facts->window() - reply.input_tokens() - model.counter.Count(TextOf(instruction));
  if (prompt.output_tokens > 0 || !draft.input.agent.settings().automatic())
    prompt.output_tokens = std::max(prompt.output_tokens, std::min({wanted, spare, model.facts->max_output()}));
  ASSIGN_OR_RETURN(std::optional<PiecedBody> body, write(prompt));
  if (body) request.set_request_json(std::move(body->text));
  return absl::OkStatus();
}

absl::StatusOr<FrameEdit> TakeOwnSummary(const v1::PutSummaryRequest& request, const Session& session) {
  storage::OwnSummary asked = session.frame().own_summary();
  if (asked.id() != request.id())
    return absl::AbortedError("the session has been folded, rewound or redacted since this was asked for");
  ASSIGN_OR_RETURN(const std::string text,
                   ReplyText(request, static_cast<v1::Format>(session.frame().setting().format())));
  const absl::StatusOr<Json> json = ObjectInReply(text);
  if (!json.ok()) return Invalid("the reply is not a JSON object");
  ASSIGN_OR_RETURN(*asked.mutable_summary(),
                   Within("the reply", ReadModelSummary(*json, SourceOf(session, asked.through()))));
  SetCoverage({.first = 1, .last = asked.through(), .do_not_remember = HoldsPrivateWords(session)},
              *asked.mutable_summary());
  return FrameEdit{.own_summary = std::move(asked)};
}

}  // namespace contextd
