#include "service/frontdoor/warm_up.h"

#include <set>

#include "retrieval/meaning/reading.h"
#include "retrieval/text/terms.h"

namespace contextd {
namespace {

constexpr absl::Duration kPatience = absl::Seconds(10);
constexpr absl::Duration kLongestLoad = absl::Minutes(10);
constexpr absl::Duration kBetweenTries = absl::Milliseconds(100);

absl::StatusOr<std::set<std::string>> CollectionsOf(const std::string& tenant, Agents& agents) {
  std::set<std::string> names;
  v1::ListAgentsRequest list;
  for (bool more = true; more; more = !list.page_token().empty()) {
    CallContext call(tenant, absl::Now() + kPatience);
    ASSIGN_OR_RETURN(const v1::ListAgentsResponse page, agents.List(call, list));
    for (const v1::AgentInfo& info : page.agents()) {
      v1::GetAgentRequest get;
      get.set_agent_id(info.agent_id());
      const v1::GetAgentResponse found = agents.Get(call, get).value_or(v1::GetAgentResponse());
      names.insert(found.agent().retrieval().collections().begin(), found.agent().retrieval().collections().end());
    }
    list.set_page_token(page.next_page_token());
  }
  return names;
}

// Returns whether it is still loading.
absl::StatusOr<bool> Search(const std::string& tenant, const std::string& collection, Documents& documents) {
  CallContext call(tenant, absl::Now() + kPatience);
  v1::GetCollectionRequest get;
  get.set_collection(collection);
  v1::SearchKnowledgeRequest search;
  search.set_collection(collection);
  search.set_query("ready");
  *search.mutable_audiences() = documents.GetCollection(call, get).value_or(v1::GetCollectionResponse()).audiences();
  absl::Status status = documents.Search(call, search).status();
  if (status.ok() || call.missed_index) return call.missed_index;
  return status;
}

}  // namespace

void LoadModels(const Models& models) {
  CallContext call = CallContext::WithTimeout(kPatience);
  for (const char* sample : {"I like tea.", "我喜欢喝茶。"}) {
    Terms(sample);
    Reading::OfMessage(sample).Is(Sense::kQuestion);
    if (models.embedder) models.embedder->landmarks(call, sample);
  }
  if (models.embedder) models.embedder->ForAll();
}

absl::Status LoadCollections(const CallContext& until, const std::string& tenant, Engine& engine) {
  ASSIGN_OR_RETURN(const std::set<std::string> names, CollectionsOf(tenant, engine.agents()));
  for (const std::string& name : names) {
    for (const absl::Time end = absl::Now() + kLongestLoad; absl::Now() < end; absl::SleepFor(kBetweenTries)) {
      RETURN_IF_ERROR(until.Check());
      ASSIGN_OR_RETURN(const bool loading, Search(tenant, name, engine.documents()));
      if (!loading) break;
    }
  }
  return absl::OkStatus();
}

}  // namespace contextd
