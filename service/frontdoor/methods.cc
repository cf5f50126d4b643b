#include "service/frontdoor/methods.h"

#include "absl/strings/strip.h"
#include "base/status.h"
#include "service/engine/engine.h"

namespace contextd {
namespace {

using Message = Method::Message;
using enum Method::Access;

constexpr Method::Charge kWholeRequest = Method::Charge::kWholeRequest;

// The RPC's name and types follow from the handler's.
template <typename Part, typename Request, typename Reply>
Method Bind(Part& (Engine::*part)(), absl::StatusOr<Reply> (Part::*handler)(CallContext&, const Request&),
            int access = kAdminAlone, Method::Charge charge = Method::Charge::kWhatItAdds) {
  const auto run = [=](Engine& engine, CallContext& call,
                       const Message& request) -> absl::StatusOr<std::unique_ptr<Message>> {
    ASSIGN_OR_RETURN(Reply reply, ((engine.*part)().*handler)(call, static_cast<const Request&>(request)));
    return std::make_unique<Reply>(std::move(reply));
  };
  return {std::string(absl::StripSuffix(Request::descriptor()->name(), "Request")),
          &Request::default_instance(),
          &Reply::default_instance(),
          run,
          access,
          charge};
}

}  // namespace

const Method* FindMethod(absl::string_view name) {
  const auto found = std::ranges::find(Methods(), name, &Method::name);
  return found == Methods().end() ? nullptr : &*found;
}

const std::vector<Method>& Methods() {
  static const auto* const kAll = new std::vector<Method>{
      Bind(&Engine::turns, &Turns::Assemble, kApp | kReadForAPreview | kEveryday),
      Bind(&Engine::turns, &Turns::Append, kApp | kEveryday),
      Bind(&Engine::turns, &Turns::Fold, kApp, kWholeRequest),
      Bind(&Engine::turns, &Turns::PutSummary, kApp | kEveryday, kWholeRequest),
      Bind(&Engine::turns, &Turns::Pack, kApp | kEveryday),
      Bind(&Engine::audits, &Audits::Audit, kRead),
      Bind(&Engine::audits, &Audits::GetModel, kApp | kRead | kEveryday),
      Bind(&Engine::agents, &Agents::Put, kAdminAlone, kWholeRequest),
      Bind(&Engine::agents, &Agents::Get, kRead),
      Bind(&Engine::agents, &Agents::List, kRead),
      Bind(&Engine::agents, &Agents::Delete, kAdminAlone),
      Bind(&Engine::agents, &Agents::ClearAnswers, kAppForAUser),
      Bind(&Engine::calls, &Calls::List, kApp | kRead),
      Bind(&Engine::calls, &Calls::Get, kApp | kRead),
      Bind(&Engine::calls, &Calls::Explain, kApp | kRead),
      Bind(&Engine::calls, &Calls::Audit, kRead),
      Bind(&Engine::overview, &Overview::Get, kRead),
      Bind(&Engine::overview, &Overview::Describe, kApp | kRead | kEveryday),
      Bind(&Engine::sessions, &Sessions::ListUsers, kRead),
      Bind(&Engine::sessions, &Sessions::Get, kApp | kRead),
      Bind(&Engine::sessions, &Sessions::List, kAppForAUser | kRead),
      Bind(&Engine::sessions, &Sessions::ListMessages, kApp | kRead),
      Bind(&Engine::sessions, &Sessions::GetOriginal, kApp | kRead),
      Bind(&Engine::sessions, &Sessions::Redact, kApp),
      Bind(&Engine::sessions, &Sessions::Delete, kApp),
      Bind(&Engine::memories, &Memories::Put, kApp, kWholeRequest),
      Bind(&Engine::memories, &Memories::Get, kApp | kRead),
      Bind(&Engine::memories, &Memories::Update, kApp, kWholeRequest),
      Bind(&Engine::memories, &Memories::List, kApp | kRead),
      Bind(&Engine::memories, &Memories::Search, kApp | kRead),
      Bind(&Engine::memories, &Memories::Delete, kApp),
      Bind(&Engine::memories, &Memories::Forget, kApp | kReadForAPreview),
      Bind(&Engine::memories, &Memories::GetPage, kApp | kRead),
      Bind(&Engine::memories, &Memories::Export, kApp | kRead),
      Bind(&Engine::memories, &Memories::Erase, kApp),
      Bind(&Engine::documents, &Documents::Put, kAdminAlone),
      Bind(&Engine::documents, &Documents::Get, kRead),
      Bind(&Engine::documents, &Documents::List, kRead),
      Bind(&Engine::documents, &Documents::Search, kApp | kRead | kEveryday),
      Bind(&Engine::documents, &Documents::Delete, kAdminAlone),
      Bind(&Engine::documents, &Documents::PutCollection, kAdminAlone, kWholeRequest),
      Bind(&Engine::documents, &Documents::GetCollection, kRead),
      Bind(&Engine::ledger, &Ledger::GetSavings, kRead),
  };
  return *kAll;
}

}  // namespace contextd
