#include "tests/service/assembly/workbench.h"

#include <google/protobuf/text_format.h>

#include "absl/strings/match.h"
#include "memory/session/turn.h"
#include "memory/summary/fields.h"
#include "memory/summary/transcript.h"
#include "service/assembly/fold/fold_now.h"
#include "tests/support/files.h"

namespace contextd::test {

const Catalog& TheCatalog() {
  static const std::unique_ptr<const Catalog> kCatalog = Catalog::Load(InBuild("assets")).value();
  return *kCatalog;
}

std::shared_ptr<const Agent> AgentWith(const std::string& fields) {
  v1::Agent definition;
  if (!google::protobuf::TextFormat::ParseFromString(fields, &definition)) throw std::invalid_argument(fields);
  if (!absl::StrContains(fields, "profile:")) definition.set_profile("default");
  return Agent::Compile(definition, TheCatalog()).value();
}

Workbench::Workbench(const std::string& agent_fields, const std::string& model_name, v1::Format format)
    : agent(AgentWith(agent_fields)), model(TheCatalog().FindModel(model_name, format)) {}

void Workbench::Say(v1::Role role, const std::string& text) { Append(TextMessage(role, text)); }

void Workbench::UseTool(const std::string& name, const std::string& arguments, const std::string& result) {
  v1::Message request;
  request.set_role(v1::ROLE_ASSISTANT);
  v1::ToolCall& call = *request.add_tool_calls();
  call.set_id(absl::StrCat("call_", session.record.last_sequence()));
  call.set_name(name);
  call.set_arguments_json(arguments);
  v1::Message answer = TextMessage(v1::ROLE_TOOL, result);
  answer.set_tool_call_id(call.id());
  Append(request);
  Append(answer);
}

void Workbench::Append(v1::Message message) {
  message.mutable_time()->set_seconds(seconds);
  Turn turn;
  *turn.messages.emplace_back().entry.mutable_message() = std::move(message);
  ASSERT_EQ(AppendLoaded(CallContext(), turn, TheCatalog().counter(), session), absl::OkStatus());
}

v1::AssembleContextResponse Workbench::Assemble() {
  v1::AssembleContextRequest request;
  request.set_format(model.format);
  const AssemblyInput input{.request = request, .agent = *agent, .model = model, .params = params};
  Draft draft = BeginDraft(input, /*memories=*/{}, session).value();
  FixPrefix(OfferBuilder::Create(draft).value().Finish(Route{}).value(), draft);
  if (const std::optional<FoldRoom> room = PlanFold(draft).value()) FoldHistory(*room, {}, draft);
  return ReplyOf(Finish(draft).value());
}

std::string Workbench::Summary() const {
  return DigestBlock(session.history.checkpoint->digest(), session.history.checkpoint->window());
}

std::string Workbench::FoldAll(int slot) {
  EXPECT_EQ(FoldNow(session, {}, {slot, agent->settings().history(), model}).status(), absl::OkStatus());
  return Summary();
}

v1::GetSessionResponse Workbench::Described() const {
  v1::GetSessionResponse reply;
  Describe(*session.history.checkpoint, reply);
  return reply;
}

bool Folded(const v1::AssembleContextResponse& reply) {
  return std::ranges::count(reply.epoch_causes(), v1::EPOCH_CAUSE_FOLD) > 0;
}

std::string TextOfRequest(const v1::AssembleContextResponse& reply) {
  const Json body = Json::Parse(reply.request_json()).value();
  std::string text;
  for (const Json& message : body["messages"].items) absl::StrAppend(&text, message["content"].text, "\n");
  return text;
}

int Tokens(const v1::AssembleContextResponse& reply, v1::Slot slot) {
  return std::ranges::find(reply.slots(), slot, &v1::SlotUsage::slot)->tokens();
}

}  // namespace contextd::test
