#include "service/frontdoor/methods.h"

#include "absl/strings/strip.h"
#include "base/status.h"
#include "service/engine/engine.h"

namespace contextd {
namespace {

using Message = Method::Message;

constexpr Method::Charge kWholeRequest = Method::Charge::kWholeRequest;

// The RPC's name and types follow from the handler's.
template <typename Part, typename Request, typename Reply>
Method Bind(Part& (Engine::*part)(), absl::StatusOr<Reply> (Part::*handler)(CallContext&, const Request&),
            Method::Charge charge = Method::Charge::kWhatItAdds) {
  const auto run = [=](Engine& engine, CallContext& call,
                       const Message& request) -> absl::StatusOr<std::unique_ptr<Message>> {
    ASSIGN_OR_RETURN(Reply reply, ((engine.*part)().*handler)(call, static_cast<const Request&>(request)));
    return std::make_unique<Reply>(std::move(reply));
  };
  return {std::string(absl::StripSuffix(Request::descriptor()->name(), "Request")), &Request::default_instance(),
          &Reply::default_instance(), run, charge};
}

}  // namespace

const Method* FindMethod(absl::string_view name) {
  const auto found = std::ranges::find(Methods(), name, &Method::name);
  return found == Methods().end() ? nullptr : &*found;
}

const std::vector<Method>& Methods() {
  static const auto* const kAll = new std::vector<Method>{
      Bind(&Engine::turns, &Turns::Assemble),
      Bind(&Engine::turns, &Turns::Append),
      Bind(&Engine::turns, &Turns::Fold, kWholeRequest),
      Bind(&Engine::turns, &Turns::PutSummary, kWholeRequest),
      Bind(&Engine::turns, &Turns::Pack),
      Bind(&Engine::audits, &Audits::Audit),
      Bind(&Engine::audits, &Audits::GetModel),
      Bind(&Engine::agents, &Agents::Put, kWholeRequest),
      Bind(&Engine::agents, &Agents::Get),
      Bind(&Engine::agents, &Agents::List),
      Bind(&Engine::agents, &Agents::Delete),
      Bind(&Engine::agents, &Agents::ClearAnswers),
      Bind(&Engine::calls, &Calls::List),
      Bind(&Engine::calls, &Calls::Get),
      Bind(&Engine::calls, &Calls::Explain),
      Bind(&Engine::calls, &Calls::Audit),
      Bind(&Engine::overview, &Overview::Get),
      Bind(&Engine::overview, &Overview::Describe),
      Bind(&Engine::sessions, &Sessions::ListUsers),
      Bind(&Engine::sessions, &Sessions::Get),
      Bind(&Engine::sessions, &Sessions::List),
      Bind(&Engine::sessions, &Sessions::ListMessages),
      Bind(&Engine::sessions, &Sessions::GetOriginal),
      Bind(&Engine::sessions, &Sessions::Redact),
      Bind(&Engine::sessions, &Sessions::Delete),
      Bind(&Engine::memories, &Memories::Put, kWholeRequest),
      Bind(&Engine::memories, &Memories::Get),
      Bind(&Engine::memories, &Memories::Update, kWholeRequest),
      Bind(&Engine::memories, &Memories::List),
      Bind(&Engine::memories, &Memories::Search),
      Bind(&Engine::memories, &Memories::Delete),
      Bind(&Engine::memories, &Memories::Forget),
      Bind(&Engine::memories, &Memories::GetPage),
      Bind(&Engine::memories, &Memories::Export),
      Bind(&Engine::memories, &Memories::Erase),
      Bind(&Engine::documents, &Documents::Put),
      Bind(&Engine::documents, &Documents::Get),
      Bind(&Engine::documents, &Documents::List),
      Bind(&Engine::documents, &Documents::Search),
      Bind(&Engine::documents, &Documents::Delete),
      Bind(&Engine::documents, &Documents::PutCollection, kWholeRequest),
      Bind(&Engine::documents, &Documents::GetCollection),
      Bind(&Engine::ledger, &Ledger::GetSavings),
  };
  return *kAll;
}

}  // namespace contextd
