#include "service/cli/commands/agents.h"

#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/message_differencer.h>

#include <iostream>
#include <set>

#include "absl/strings/str_split.h"
#include "contextd/v1/audit.pb.h"
#include "service/cli/printing.h"
#include "service/engine/manage/agent_files.h"

namespace contextd {
namespace {

struct Change {
  // A background is there before an agent takes it, and goes only when none does.
  int Order() const {
    if (wanted && wanted->has_background()) return 0;
    return stored && stored->has_background() ? 2 : 1;
  }

  std::string id;
  std::optional<v1::Agent> stored;
  std::optional<v1::Agent> wanted;
  bool from_file = false;
};

using Changes = std::map<std::string, Change>;

absl::StatusOr<Changes> ReadStored(const Client& client) {
  Changes changes;
  v1::ListAgentsRequest list;
  for (bool more = true; more; more = !list.page_token().empty()) {
    ASSIGN_OR_RETURN(const auto page, client.Call<v1::ListAgentsResponse>(list));
    for (const v1::AgentInfo& info : page.agents()) {
      v1::GetAgentRequest get;
      get.set_agent_id(info.agent_id());
      ASSIGN_OR_RETURN(const auto found, client.Call<v1::GetAgentResponse>(get));
      changes[info.agent_id()] = {info.agent_id(), found.agent(), std::nullopt, info.from_file()};
    }
    list.set_page_token(page.next_page_token());
  }
  return changes;
}

// The agent whose background it takes may not be stored yet, so that is checked apart.
absl::Status Check(const Client& client, const v1::Agent& agent) {
  v1::AuditAgentRequest request;
  *request.mutable_agent() = agent;
  if (agent.has_background_agent_id()) request.mutable_agent()->clear_background_agent_id();
  return client.Call<v1::AuditAgentResponse>(request).status();
}

absl::Status CheckBackgrounds(const Changes& changes) {
  for (const auto& [id, change] : changes) {
    if (!change.wanted || !change.wanted->has_background_agent_id()) continue;
    const auto owner = changes.find(change.wanted->background_agent_id());
    if (owner == changes.end() || !owner->second.wanted || !owner->second.wanted->has_background())
      return Invalid(id, ": background_agent_id: there would be no agent \"", change.wanted->background_agent_id(),
                     "\" with a background of its own");
  }
  return absl::OkStatus();
}

// A line for each value, and for each line of a text.
void Flatten(const std::string& path, const Json& json, std::vector<std::string>& lines) {
  if (json.is_string() && path.ends_with("_json")) {
    if (const absl::StatusOr<Json> inner = Json::Parse(json.text); inner.ok()) return Flatten(path, *inner, lines);
  }
  for (const Json& item : json.items)
    Flatten(item.key.empty() ? path : absl::StrCat(path, path.empty() ? "" : ".", item.key), item, lines);
  if (json.is_object() || json.is_array()) return;
  for (const absl::string_view line : absl::StrSplit(json.text, '\n')) lines.push_back(absl::StrCat(path, ": ", line));
}

std::vector<std::string> LinesOf(const std::optional<v1::Agent>& agent) {
  google::protobuf::util::JsonPrintOptions names;
  names.preserve_proto_field_names = true;
  std::string text;
  std::vector<std::string> lines;
  if (agent && google::protobuf::util::MessageToJsonString(*agent, &text, names).ok())
    Flatten("", Json::Parse(text).value_or(Json::Object()), lines);
  return lines;
}

void PrintMissing(const char* mark, const std::vector<std::string>& lines, const std::vector<std::string>& from) {
  std::multiset<std::string> others(from.begin(), from.end());
  for (const std::string& line : lines) {
    if (others.extract(line).empty()) std::cout << "  " << mark << " " << Printable(line) << "\n";
  }
}

absl::Status Make(const Client& client, const Change& change) {
  if (!change.wanted) {
    v1::DeleteAgentRequest request;
    request.set_agent_id(change.id);
    return client.Call<v1::DeleteAgentResponse>(request).status();
  }
  v1::PutAgentRequest request;
  request.set_agent_id(change.id);
  *request.mutable_agent() = *change.wanted;
  return client.Call<v1::PutAgentResponse>(request).status();
}

// Those that differ, in an order that the server will take.
absl::StatusOr<std::vector<Change>> Plan(const Client& client, const ApplyOptions& options) {
  ASSIGN_OR_RETURN(const auto files, FindAgentFiles(options.folder));
  if (files.empty()) return Invalid(options.folder.string(), " has no .yaml, .yml or .json file");
  ASSIGN_OR_RETURN(Changes changes, ReadStored(client));
  for (auto& [id, change] : changes) {
    if (!options.prune || change.from_file) change.wanted = change.stored;
  }
  for (const auto& [id, file] : files) {
    changes[id].id = id;
    ASSIGN_OR_RETURN(v1::Agent agent, ReadAgentFile(file));
    RETURN_IF_ERROR(Within(file.string(), Check(client, agent)));
    changes[id].wanted = std::move(agent);
  }
  RETURN_IF_ERROR(CheckBackgrounds(changes));
  std::vector<Change> plan;
  for (const auto& [id, change] : changes) {
    if (change.stored && change.wanted &&
        google::protobuf::util::MessageDifferencer::Equals(*change.stored, *change.wanted))
      continue;
    if (change.from_file) return Invalid(id, ": the server has this agent from its --agents_dir");
    plan.push_back(change);
  }
  std::ranges::stable_sort(plan, {}, &Change::Order);
  return plan;
}

}  // namespace

absl::Status ApplyAgents(const ApplyOptions& options) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Client> client, Client::Create(options.server));
  ASSIGN_OR_RETURN(const std::vector<Change> plan, Plan(*client, options));
  for (const Change& change : plan) {
    if (!options.diff) RETURN_IF_ERROR(Within(change.id, Make(*client, change)));
    std::cout << Printable(change.id) << (options.diff ? ": would be " : ": ")
              << (!change.wanted  ? "deleted"
                  : change.stored ? "changed"
                                  : "added")
              << "\n";
    if (!options.diff || !change.wanted) continue;
    PrintMissing("-", LinesOf(change.stored), LinesOf(change.wanted));
    PrintMissing("+", LinesOf(change.wanted), LinesOf(change.stored));
  }
  if (plan.empty()) std::cout << "nothing to change\n";
  return absl::OkStatus();
}

}  // namespace contextd
