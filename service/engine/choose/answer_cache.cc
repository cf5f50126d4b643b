#include "service/engine/choose/answer_cache.h"

#include "base/fingerprint.h"
#include "memory/long_term/answers.h"
#include "memory/session/message.h"
#include "memory/session/turn.h"
#include "memory/summary/fields.h"
#include "retrieval/meaning/reading.h"
#include "retrieval/same_question.h"
#include "service/assembly/render/units.h"
#include "service/engine/choose/recall.h"

namespace contextd {
namespace {

constexpr size_t kLongestQuestion = 2048;

// Everything but the question that an answer depends on. The turn's context is left out, or a clock would void them
// all.
int64_t KeyOf(const CallContext& call, const AssemblyInput& input, const Session& session) {
  const v1::AssembleContextRequest& request = input.request;
  v1::AssembleContextRequest setting;
  setting.set_agent_id(request.agent_id());
  setting.set_model(request.model());
  setting.set_task(request.task());
  setting.set_stage(request.stage());
  setting.set_params_json(request.params_json());
  setting.set_session_context(session.record.session_context());
  setting.set_memory_namespace(session.record.memory_namespace());
  if (const std::string& scope = session.record.scope(); !scope.empty())
    session.record.shared() ? setting.mutable_turn()->set_space(scope) : setting.mutable_turn()->set_scope(scope);
  if (request.has_output()) *setting.mutable_output() = request.output();
  *setting.mutable_documents() = request.documents();
  *setting.mutable_knowledge_filter() = request.knowledge_filter();
  const Audiences audiences = AudiencesOf(call, request);
  if (audiences.names().size() > 1)
    setting.mutable_audiences()->Assign(audiences.names().begin(), audiences.names().end());
  if (request.has_allowed_tools()) {
    *setting.mutable_allowed_tools() = request.allowed_tools();
    std::sort(setting.mutable_allowed_tools()->mutable_names()->begin(),
              setting.mutable_allowed_tools()->mutable_names()->end());
  }
  // The frame's fingerprint covers the session's own system messages.
  return static_cast<int64_t>(
      Fingerprint(setting, Fingerprint(input.agent.definition(), session.frame().setting().agent())));
}

enum class Past : uint8_t { kNone, kTalk, kRules };

// What came before the live request. Greetings do not count.
Past PastOf(const Session& session, const WindowMessage& live) {
  const storage::Checkpoint& checkpoint = *session.history.checkpoint;
  const storage::Digest& digest = checkpoint.digest();
  const bool handed_over = !digest.summaries().empty() && digest.summaries(0).first_sequence() == 0;
  if (!ConstraintsOf(digest).empty() || digest.has_plan() || handed_over) return Past::kRules;
  Past past = checkpoint.window().folded_through() > 0 ? Past::kTalk : Past::kNone;
  for (const WindowMessage* item = session.history.window.data(); item != &live; ++item) {
    const v1::Role role = item->message().role();
    if (role == v1::ROLE_SYSTEM) return Past::kRules;
    if (role == v1::ROLE_TOOL) past = Past::kTalk;
    if (role != v1::ROLE_USER) continue;
    const Reading reading = Reading::OfMessage(TextOf(item->message()));
    if (reading.MayBe(Sense::kRule)) return Past::kRules;
    if (!reading.Is(Sense::kSmallTalk)) past = Past::kTalk;
  }
  return past;
}

}  // namespace

absl::Status ConsultAnswerCache(const Chooser& chooser, Store& store, const TokenCounter& counter, Session& session,
                                Assembly& assembly) {
  const AssemblyInput& input = chooser.input;
  const storage::Frame& frame = session.frame();
  const v1::AnswerCacheOptions& options = input.agent.definition().answer_cache();
  if (!assembly.gated) {
    // What a tool loop adds is not in the key.
    const bool added = !input.request.documents().empty() || !input.request.task().empty() ||
                       input.request.has_output() || !assembly.reply.epoch_causes().empty();
    if (frame.has_cacheable() && added && frame.cacheable().key() != KeyOf(chooser.call, input, session))
      session.Apply(FrameEdit{.drops_cacheable = true});
    return absl::OkStatus();
  }
  session.Apply(FrameEdit{.drops_cacheable = true});
  if (!options.enabled()) return absl::OkStatus();

  assembly.reply.set_answer_cache(v1::ANSWER_CACHE_RESULT_INELIGIBLE);
  const WindowMessage* live = LiveMessage(session.history.window);
  if (live == nullptr || live != &session.history.window.back()) return absl::OkStatus();
  const std::string question = TextOf(live->message());
  if (question.size() > kLongestQuestion || !std::ranges::all_of(live->message().parts(), &v1::Part::has_text))
    return absl::OkStatus();
  const Past past = PastOf(session, *live);
  // An agent that spoke first may have asked something, which a bare "yes" answers.
  const bool opens = past == Past::kNone && (live->sequence() == 1 || !IsSmallTalk(question));
  if (past == Past::kRules || (!opens && !StandsAlone(question))) return absl::OkStatus();

  storage::Cacheable cacheable;
  cacheable.set_key(KeyOf(chooser.call, input, session));
  cacheable.set_impersonal(live->sequence() == 1 && session.record.session_context().empty());
  *cacheable.mutable_options() = options;
  session.Apply(FrameEdit{.cacheable = cacheable});
  assembly.reply.set_answer_cache(v1::ANSWER_CACHE_RESULT_MISS);
  const bool regenerates = session.changes.rewound_to && session.changes.appended.empty();
  if (regenerates) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::optional<std::string> answer,
                   FindAnswer(chooser.call, store, session, cacheable.key(), question, chooser.embedder,
                              absl::FromUnixMicros(session.record.updated())));
  if (!answer) return absl::OkStatus();
  assembly.reply.set_answer_cache(v1::ANSWER_CACHE_RESULT_HIT);

  RETURN_IF_ERROR(AppendOwn(chooser.call, TextMessage(v1::ROLE_ASSISTANT, *answer), counter, session));
  session.Apply(FrameEdit{.cached_reply = session.record.last_sequence()});
  assembly.reply.set_last_sequence(session.record.last_sequence());
  assembly.reply.mutable_cached_answer()->set_text(*answer);
  return absl::OkStatus();
}

std::optional<std::string> TakeBackCachedReply(const CallContext& call, const AssemblyInput& input, Session& session) {
  storage::Session& record = session.record;
  std::vector<WindowMessage>& window = session.history.window;
  if (window.empty() || window.back().sequence() != record.last_sequence() ||
      record.frame().cached_reply() != record.last_sequence() || !session.changes.request_id.empty() ||
      session.changes.rewound_to) {
    return std::nullopt;
  }
  const bool other_context =
      input.request.has_session_context() && input.request.session_context() != record.session_context();
  if (other_context || record.frame().cacheable().key() != KeyOf(call, input, session)) return std::nullopt;
  std::string answer = TextOf(window.back().message());
  record.set_log_tokens(record.log_tokens() - window.back().entry->tokens());
  record.set_last_sequence(record.last_sequence() - 1);
  window.pop_back();
  ++session.revision;
  return answer;
}

}  // namespace contextd
