#include "tests/support/chat.h"

#include <re2/re2.h>

#include <set>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "base/status.h"

namespace contextd::test {
namespace {

void CheckBudget(const Context& context, const v1::Budget& budget) {
  int sum = 0;
  for (const v1::SlotUsage& slot : context.reply.slots()) {
    sum += slot.slot() == v1::SLOT_OUTPUT ? 0 : slot.tokens();
    EXPECT_TRUE(slot.tokens() <= slot.budget() || context.Warns(v1::WARNING_CODE_SLOT_OVERRUN)) << slot.DebugString();
  }
  EXPECT_EQ(sum, context.reply.input_tokens());
  EXPECT_LE(context.slot(v1::SLOT_HISTORY).tokens(), context.slot(v1::SLOT_HISTORY).budget());
  EXPECT_TRUE(!budget.has_history() || context.slot(v1::SLOT_HISTORY).budget() <= budget.history());
  EXPECT_TRUE(!budget.has_max_input() || context.reply.input_tokens() <= budget.max_input())
      << context.reply.input_tokens();
}

}  // namespace

Context::Context(v1::AssembleContextResponse given, v1::Format format)
    : reply(std::move(given)), body(Json::Parse(reply.request_json()).value()), read(Body::Read(format, body)) {
  for (const Body::Item& item : read.items) texts.push_back(item.text);
  text = absl::StrJoin(texts, "\n");
  tool_names = read.tool_names;
}

const v1::SlotUsage& Context::slot(v1::Slot which) const {
  return *std::ranges::find(reply.slots(), which, &v1::SlotUsage::slot);
}

bool Context::Omits(v1::OmissionReason reason) const {
  return std::ranges::count(reply.omissions(), reason, &v1::Omission::reason) > 0;
}

bool Context::Warns(v1::WarningCode code) const {
  return std::ranges::count(reply.warnings(), code, &v1::Warning::code) > 0;
}

bool Context::Extends(const Context& earlier) const {
  const auto ends = std::ranges::mismatch(earlier.read.items, read.items, {}, &Body::Item::json, &Body::Item::json);
  return read.tools_json == earlier.read.tools_json && ends.in1 == earlier.read.items.end();
}

std::string Context::Block(const std::string& label) const {
  const auto is_it = [&](const std::string& each) { return each.starts_with("<" + label + ">"); };
  const auto found = std::find_if(texts.rbegin(), texts.rend(), is_it);
  return found == texts.rend() ? "" : *found;
}

std::string Context::Recalled() const {
  std::string all;
  for (const std::string& each : texts) all += each.starts_with("<memory>") ? each : "";
  return all;
}

Chat::Chat(const Service& service, const std::string& agent, const std::string& user, const std::string& session)
    : service_(service), ids_(absl::StrCat("user_id:", Literal(user), " session_id:", Literal(session), " ")) {
  Merge(absl::StrCat(ids_, "model:'gpt-4o' format:FORMAT_OPENAI_CHAT agent{", agent, "}"), base);
  if (base.agent().profile().empty()) base.mutable_agent()->set_profile("default");
}

absl::StatusOr<Context> Chat::TryAssemble(const Messages& messages, const std::string& fields) const {
  v1::AssembleContextRequest request = base;
  if (!messages.empty()) request.mutable_turn()->set_messages_json(Array(messages));
  Merge(fields, request);
  ASSIGN_OR_RETURN(auto reply, service_.client().Call<v1::AssembleContextResponse>(request));
  Context context(std::move(reply), request.format());
  EXPECT_THAT(context.read.faults, IsEmpty()) << context.reply.request_json().substr(0, 4000);
  CheckBudget(context, request.agent().budget());
  return context;
}

absl::StatusOr<v1::AppendTurnResponse> Chat::TryAppend(const Messages& messages, const std::string& fields) const {
  auto request = Proto<v1::AppendTurnRequest>(ids_);
  if (!messages.empty()) request.mutable_turn()->set_messages_json(Array(messages));
  Merge(fields, request);
  return service_.client().Call<v1::AppendTurnResponse>(request);
}

Context Chat::TalkUntilFolded(int folds) const {
  for (unsigned turn = 0; turn < 1000; ++turn) {
    Context context = Assemble({Assistant(Prose(60, turn)), User(Prose(30, turn + 1000))}, "recall:RECALL_MODE_NEVER");
    folds -= static_cast<int>(std::ranges::count(context.reply.epoch_causes(), v1::EPOCH_CAUSE_FOLD));
    if (folds == 0) return context;
  }
  throw std::runtime_error("the session does not fold");
}

Messages Chat::Log() const {
  Messages log;
  for (std::string token;;) {
    const auto page = Call<v1::ListMessagesResponse>("format:FORMAT_OPENAI_CHAT page_token:" + Literal(token));
    const Json messages = Json::Parse(page.messages_json()).value();
    for (const Json& message : messages.items) log.push_back(message.Dump());
    token = page.next_page_token();
    if (token.empty()) return log;
  }
}

std::string Literal(const std::string& text) { return "\"" + absl::CEscape(text) + "\""; }

}  // namespace contextd::test
