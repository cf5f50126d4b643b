#include "service/cli/commands/sessions.h"

#include <google/protobuf/util/time_util.h>

#include <iostream>

#include "base/enum_word.h"
#include "base/status.h"
#include "base/unicode.h"
#include "contextd/v1/session.pb.h"
#include "memory/session/message.h"
#include "service/agent/catalog.h"
#include "service/cli/local.h"
#include "service/cli/printing.h"
#include "service/engine/manage/agent_files.h"

namespace contextd {
namespace {

using Rows = std::vector<std::vector<std::string>>;

constexpr size_t kExcerptBytes = 160;

std::string SessionTable(const google::protobuf::RepeatedPtrField<v1::SessionInfo>& sessions) {
  Rows rows = {{"user", "session", "agent", "model", "messages", "epoch", "updated"}};
  for (const v1::SessionInfo& each : sessions) {
    google::protobuf::Timestamp second;
    second.set_seconds(each.update_time().seconds());
    rows.push_back({each.user_id(), each.session_id(), each.agent_id().empty() ? "-" : each.agent_id(),
                    each.model().empty() ? "-" : each.model(), Grouped(each.last_sequence()), Grouped(each.epoch()),
                    google::protobuf::util::TimeUtil::ToString(second)});
  }
  return Table(rows);
}

std::string Section(absl::string_view title, const Rows& rows) {
  return rows.empty() ? "" : absl::StrCat("\n", title, "\n", Table(rows));
}

std::string WhatIsKept(const v1::GetSessionResponse& session) {
  std::string text;
  for (const v1::Summary& summary : session.summaries()) {
    Rows rows;
    if (!summary.goal().empty()) rows.push_back({"", "goal", summary.goal()});
    for (const std::string& line : summary.conclusions()) rows.push_back({"", "conclusion", line});
    for (const std::string& line : summary.decisions()) rows.push_back({"", "decision", line});
    for (const std::string& line : summary.todos()) rows.push_back({"", "todo", line});
    text +=
        Section(absl::StrCat("Summary of messages ", summary.first_sequence(), " to ", summary.last_sequence()), rows);
  }
  Rows constraints;
  Rows entities;
  Rows steps;
  for (const std::string& line : session.constraints()) constraints.push_back({"", line});
  for (const v1::Entity& entity : session.entities()) entities.push_back({"", entity.key(), entity.value()});
  for (const v1::PlanStep& step : session.plan().steps())
    steps.push_back(
        {std::ssize(steps) + 1 == session.plan().current_step() ? ">" : "", step.text(), step.conclusion()});
  return text + Section("Constraints", constraints) + Section("Entities", entities) +
         Section("Plan: " + Printable(session.plan().goal()), steps);
}

std::string WhatIsNext(const v1::AssembleContextResponse& next) {
  Rows slots = {{"", "slot", "tokens", "budget"}};
  for (const v1::SlotUsage& slot : next.slots())
    slots.push_back(
        {"", EnumWord(v1::Slot_Name(slot.slot()), "SLOT_"), Grouped(slot.tokens()), Grouped(slot.budget())});
  Rows messages;
  for (const v1::Tool& tool : next.tools()) messages.push_back({"", "offer", tool.name()});
  for (const v1::Message& message : next.messages()) {
    std::string text = TextOf(message);
    for (const v1::ToolCall& call : message.tool_calls())
      absl::StrAppend(&text, " ", call.name(), call.arguments_json());
    messages.push_back({"", EnumWord(v1::Role_Name(message.role()), "ROLE_"),
                        absl::StrCat(Prefix(text, kExcerptBytes), text.size() > kExcerptBytes ? "…" : "")});
  }
  return Section(absl::StrCat("Next request: ", Grouped(next.input_tokens()), " tokens"), slots) +
         Section("It holds", messages);
}

}  // namespace

absl::Status ListSessions(const SessionsOptions& options) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Local> local, Local::Open(options.server));
  v1::ListSessionsRequest request;
  request.set_user_id(options.user);
  request.set_page_size(1000);
  v1::ListSessionsResponse all;
  do {
    ASSIGN_OR_RETURN(const auto page, local->client().Call<v1::ListSessionsResponse>(request));
    all.mutable_sessions()->MergeFrom(page.sessions());
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  ASSIGN_OR_RETURN(const std::string json, options.json ? ToJson(all) : "");
  std::cout << (options.json ? json + "\n" : SessionTable(all.sessions()));
  return absl::OkStatus();
}

absl::Status ShowSession(const SessionsOptions& options) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Local> local, Local::Open(options.server));
  v1::GetSessionRequest get;
  get.set_user_id(options.user);
  get.set_session_id(options.session);
  ASSIGN_OR_RETURN(const auto session, local->client().Call<v1::GetSessionResponse>(get));
  const v1::SessionInfo& info = session.session();

  v1::AssembleContextRequest preview;
  preview.set_user_id(options.user);
  preview.set_session_id(options.session);
  preview.set_model(info.model().empty() ? kAssumedModel : info.model());
  preview.set_preview(true);
  if (options.json) preview.set_format(info.format());
  if (!options.agent_file.empty()) {
    ASSIGN_OR_RETURN(*preview.mutable_agent(), ReadAgentFile(options.agent_file));
  } else if (!info.agent_id().empty()) {
    preview.set_agent_id(info.agent_id());
  } else {
    std::cerr
        << "The session has no stored agent, so its next request is shown without one. Give its file as --agent.\n";
  }
  // What is kept is worth showing even when no request can be made, as after the agent has been deleted.
  const auto next = Within("the next request", local->client().Call<v1::AssembleContextResponse>(preview));
  if (options.json) {
    ASSIGN_OR_RETURN(std::string json, ToJson(session));
    ASSIGN_OR_RETURN(const std::string request, next.ok() ? ToJson(*next) : "null");
    json.pop_back();
    std::cout << json << R"(,"next_request":)" << request << "}\n";
  } else {
    google::protobuf::RepeatedPtrField<v1::SessionInfo> one;
    *one.Add() = info;
    std::cout << SessionTable(one) << WhatIsKept(session) << (next.ok() ? WhatIsNext(*next) : "");
  }
  return next.status();
}

}  // namespace contextd
