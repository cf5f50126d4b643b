#include "service/engine/choose/built_in_tools.h"

#include "absl/strings/numbers.h"
#include "base/json.h"
#include "base/unicode.h"
#include "memory/session/message.h"
#include "memory/session/turn.h"
#include "memory/store/tables/sessions.h"
#include "service/assembly/render/conversation.h"
#include "service/assembly/slots/offer.h"
#include "service/assembly/slots/retrieved.h"
#include "service/engine/choose/memory_tools.h"
#include "service/engine/choose/result_search.h"
#include "service/engine/choose/routing.h"
#include "service/engine/manage/original.h"

namespace contextd {
namespace {

constexpr size_t kToolsFound = 3;
constexpr size_t kQueryBytes = 1000;
// Each may cost an embedding or a copy of a large message.
constexpr int kMostCalls = 16;
constexpr size_t kExpandedBytes = 256 << 10;

absl::StatusOr<Question> QueryOf(const Json& arguments) {
  if (!arguments["query"].is_string() || IsBlank(arguments["query"].text)) return Invalid("query: is required");
  return Question{std::string(Prefix(arguments["query"].text, kQueryBytes))};
}

// Models write numbers as strings too.
int64_t NumberOf(const Json& value) {
  int32_t number = 0;
  return absl::SimpleAtoi(value.text, &number) ? number : 0;
}

class Answerer {
 public:
  Answerer(const Chooser& chooser, const BuiltInParts& parts, const Session& session)
      : chooser_(chooser), input_(chooser.input), parts_(parts), session_(session) {}

  absl::StatusOr<std::string> Answer(const v1::ToolCall& made) {
    if (++calls_ > kMostCalls) return Invalid("too many calls at once");
    ASSIGN_OR_RETURN(const Json arguments, Json::Parse(made.arguments_json()));
    const v1::BuiltInTool tool = input_.agent.FindBuiltIn(made.name());
    if (tool == v1::BUILT_IN_TOOL_EXPAND_RESULT) return Expand(arguments);
    if (tool == v1::BUILT_IN_TOOL_SEARCH_MEMORY) return memory_.Search(arguments);
    if (tool == v1::BUILT_IN_TOOL_FORGET_MEMORY) return memory_.Forget(arguments);
    ASSIGN_OR_RETURN(const Question question, QueryOf(arguments));
    return FindTools(question);
  }

  const MemoryTools& memory() const { return memory_; }

 private:
  absl::StatusOr<std::string> FindTools(const Question& question) const {
    const std::vector<bool> allowed = AllowedTools(input_.agent, input_.request);
    std::vector<Hit> hits =
        chooser_.texts.Search(
                          chooser_.call, question, [&](int64_t id) { return allowed[id]; }, input_.agent.router())
            .hits;
    KeepBest(hits, kToolsFound);
    Json names = Json::Array();
    for (const Hit& hit : hits)
      names.items.push_back(Json::String(input_.model.NameOf(input_.agent.tools()[hit.id].name())));
    return Json::Object().Add(kFoundToolsKey, std::move(names)).Dump();
  }

  absl::StatusOr<v1::Message> Original(int64_t sequence) const {
    if (sequence < 1 || sequence > session_.record.last_sequence()) return Invalid("message: there is no such message");
    // What this call appended is in the window, and not yet in the store.
    const auto held = std::ranges::find(session_.history.window, sequence, &WindowMessage::sequence);
    if (held != session_.history.window.end()) return held->message();
    ASSIGN_OR_RETURN(const StoredMessage row, parts_.store.Fetch(chooser_.call, [&](Transaction& txn) {
      return ReadMessage(txn, session_.key, sequence);
    }));
    return row.entry.message();
  }

  absl::StatusOr<std::string> Expand(const Json& arguments) const {
    if (NumberOf(arguments["message"]) == 0 && !arguments["find"].text.empty())
      return SearchResults(chooser_.call, parts_.store, session_, arguments["find"].text);
    ASSIGN_OR_RETURN(v1::Message message, Original(NumberOf(arguments["message"])));
    // A marker in a reply stands for its arguments.
    for (const v1::ToolCall& made : message.tool_calls()) message.add_parts()->set_text(made.arguments_json());
    v1::GetOriginalRequest selection;
    if (!arguments["find"].text.empty()) {
      selection.set_find(arguments["find"].text);
    } else if (!arguments["json_path"].text.empty()) {
      selection.set_json_path(arguments["json_path"].text);
    } else {
      selection.mutable_lines()->set_first(std::max<int64_t>(NumberOf(arguments["first_line"]), 1));
      selection.mutable_lines()->set_last(NumberOf(arguments["last_line"]));
    }
    ASSIGN_OR_RETURN(const v1::GetOriginalResponse found, SelectOriginal(message, selection));
    const absl::string_view text = Prefix(found.text(), kExpandedBytes);
    return absl::StrCat(text, text.size() < found.text().size() ? "\n[more follows; ask for less]" : "");
  }

  const Chooser& chooser_;
  const AssemblyInput& input_;
  const BuiltInParts& parts_;
  const Session& session_;
  int calls_ = 0;
  MemoryTools memory_{chooser_, parts_.long_term, session_};
};

std::vector<v1::ToolCall> OpenBuiltInCalls(const Agent& agent, const Session& session) {
  std::vector<v1::ToolCall> calls;
  for (const storage::CallRef& open : session.record.open_calls()) {
    if (open.sequence() < session.record.last_speech() || !agent.built_in().contains(open.name())) continue;
    const auto reply = std::ranges::find(session.history.window, open.sequence(), &WindowMessage::sequence);
    if (reply != session.history.window.end() && !reply->message().interrupted())
      calls.push_back(reply->message().tool_calls(open.index()));
  }
  return calls;
}

bool IsTheModelsMistake(const absl::Status& status) {
  return absl::IsInvalidArgument(status) || absl::IsNotFound(status) || absl::IsOutOfRange(status) ||
         absl::IsFailedPrecondition(status);
}

}  // namespace

absl::Status AnswerBuiltInCalls(const Chooser& chooser, const BuiltInParts& parts, Session& session,
                                ShownMemories& shown) {
  const Agent& agent = chooser.input.agent;
  if (agent.built_in().empty()) return absl::OkStatus();
  Answerer answerer(chooser, parts, session);
  for (const v1::ToolCall& made : OpenBuiltInCalls(agent, session)) {
    const absl::StatusOr<std::string> answer = answerer.Answer(made);
    if (!answer.ok() && !IsTheModelsMistake(answer.status())) return answer.status();
    v1::Message result =
        TextMessage(v1::ROLE_TOOL, answer.value_or(absl::StrCat("error: ", answer.status().message())));
    result.set_tool_call_id(made.id());
    RETURN_IF_ERROR(AppendOwn(chooser.call, std::move(result), parts.counter, session));
  }

  const v1::Profile& settings = agent.settings();
  const MemoryHeading heading = HeadingFor(session);
  const std::vector<MemoryPtr> found = FitMemories(answerer.memory().found(), settings.retrieval(),
                                                   settings.budget().retrieved(), heading, chooser.input.model);
  FrameEdit edit;
  InjectMemories(storage::INJECTION_KIND_MEMORY, found, heading, session, shown, edit);
  session.Apply(std::move(edit));
  for (const int64_t id : answerer.memory().withheld()) shown.erase(id);
  return absl::OkStatus();
}

}  // namespace contextd
