#include "service/engine/choose/recall.h"

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/time_zone.h"
#include "base/unicode.h"
#include "memory/long_term/facts.h"
#include "memory/long_term/knowledge_search.h"
#include "memory/long_term/ranking.h"
#include "memory/session/message.h"
#include "memory/session/typed.h"
#include "memory/store/tables/memories.h"
#include "memory/summary/transcript.h"
#include "retrieval/gate.h"
#include "retrieval/meaning/personal.h"
#include "retrieval/meaning/reading.h"
#include "retrieval/text/cues.h"
#include "service/assembly/render/units.h"
#include "service/engine/choose/page.h"

namespace contextd {
namespace {

constexpr size_t kChunks = 10;
// The talk before a request that its search leans on.
constexpr size_t kRecentMessages = 6;
constexpr size_t kRecentBytes = 400;
// So many of the best matches may come before a person's statements about themselves.
constexpr ptrdiff_t kBeforeStatements = 4;
// A profile field that was never stated is looked for in what was said: this many turns that hold all of its words.
constexpr size_t kTurnsPerField = 2;
constexpr float kAllWords = 0.99F;

// "Last week" counts from when the request was said, which an import may put in the past.
std::optional<Period> PeriodOf(absl::string_view question, const Session& session, absl::Time now) {
  const WindowMessage* live = LiveMessage(session.history.window);
  return FindPeriod(question, live != nullptr ? absl::FromUnixSeconds(live->message().time().seconds()) : now,
                    ZoneNamed(session.record.time_zone()));
}

bool IsQuoted(const storage::Memory& memory, const Session& session) {
  return session.Has(memory.source(), memory.sequence()) && memory.kind() == storage::MEMORY_KIND_TURN &&
         ShowsWhole(session.history.checkpoint->digest().record(), memory.sequence());
}

// The last few things that were said before the live message, by their numbers.
std::map<int64_t, std::string> RecentTalk(const Session& session) {
  std::map<int64_t, std::string> recent;
  const WindowMessage* item = LiveMessage(session.history.window);
  while (item != nullptr && item != session.history.window.data() && recent.size() < kRecentMessages) {
    const v1::Message& message = (--item)->message();
    if (!IsFromPerson(message) && message.role() != v1::ROLE_ASSISTANT) continue;
    if (const std::string text = TextOf(message); !IsBlank(text))
      recent[message.sequence()] = std::string(Prefix(text, kRecentBytes));
  }
  return recent;
}

// What people said of themselves outranks the assistant's words, but not the best matches from a person.
void PutStatementsFirst(std::vector<Recalled>& ranked) {
  const auto advice =
      std::ranges::find(ranked, "assistant", [](const Recalled& found) { return found.memory->speaker(); });
  const auto best_few = ranked.begin() + std::min(std::ssize(ranked), kBeforeStatements);
  std::stable_partition(std::min(advice, best_few), ranked.end(), [](const Recalled& found) { return found.bears; });
}

// Finding corrections and counting tokens take time, so the ranking ends where it would fill the room one and a half
// times. A repetition takes no room, and stays only if it is the latest so far, since it may have been taken back.
void KeepWhatMayFit(std::vector<Recalled>& ranked, int room) {
  int64_t left = int64_t{room} * 3 / 2;
  absl::flat_hash_map<std::pair<absl::string_view, absl::string_view>, std::pair<int64_t, int64_t>> latest;
  std::erase_if(ranked, [&](const Recalled& found) {
    if (left <= 0) return !found.bears;
    const storage::Memory& memory = *found.memory;
    const std::pair said(memory.time(), memory.id());
    const auto [known, is_new] = latest.try_emplace({memory.speaker(), memory.text()}, said);
    if (memory.kind() == storage::MEMORY_KIND_TURN && said < known->second) return true;
    known->second = said;
    const int64_t tokens = RoughTokens(memory);
    if (is_new && tokens <= room) left -= tokens;
    return false;
  });
}

void KeepNewestWithAllWords(std::vector<Recalled>& ranked) {
  std::erase_if(ranked, [](const Recalled& found) { return found.coverage < kAllWords; });
  std::ranges::sort(ranked, std::greater(),
                    [](const Recalled& found) { return std::pair(found.memory->time(), found.id); });
  ranked.resize(std::min(ranked.size(), kTurnsPerField));
}

Evidence EvidenceIn(const std::vector<Recalled>& ranked) {
  Evidence evidence;
  for (const Recalled& found : ranked) {
    evidence.strength = std::max(evidence.strength, StandsOut(found.margin, found.coverage));
    evidence.in_period |= found.in_period;
    evidence.names_speaker |= found.by_named_speaker;
  }
  return evidence;
}

// An earlier reply on a passage's subject was drawn from what its document said then.
void DropOutdatedReplies(const std::vector<Recalled>& chunks, std::vector<Recalled>& memories) {
  constexpr double kSameSubject = 0.5;
  for (const Recalled& chunk : chunks) {
    const std::vector<Term> passage = Distinct(Terms(SearchText(*chunk.memory)));
    std::erase_if(memories, [&](const Recalled& found) {
      if (found.memory->speaker() != "assistant" || found.memory->time() >= chunk.memory->time()) return false;
      const std::vector<Term> reply = Distinct(Terms(found.memory->text()));
      return Shared(reply, passage) >= kSameSubject * static_cast<double>(reply.size());
    });
  }
}

}  // namespace

absl::StatusOr<std::vector<Recalled>> Retriever::Search(const Scope& scope, MemoryQuery query) {
  query.now = now_;
  query.vector = vector_;
  absl::StatusOr<std::vector<Recalled>> found = long_term_.Search(call_, scope, query);
  vector_ = std::move(query.vector);
  return found;
}

void Retriever::Gate(const Question& question, std::vector<Recalled>& ranked, Recall& recall) const {
  const Evidence evidence = EvidenceIn(ranked);
  recall.gate = JudgeEvidence(question.text, request_.recall(), evidence);
  if (recall.gate != v1::GATE_DECISION_OPEN_FORCED) KeepAboveFloor(ranked);
  if (!IsOpen(recall.gate)) {
    std::erase_if(ranked, [impersonal = IsImpersonal(question.text)](const Recalled& found) {
      return impersonal || !found.bears;
    });
    if (!ranked.empty()) recall.gate = v1::GATE_DECISION_OPEN_EVIDENCE;
  }
  PutStatementsFirst(ranked);
  if (options_.profile_fields().empty()) recall.most_tokens = TokensAllowed(recall.gate, evidence);
  // A turn that the record quotes is searched all the same, since it may lead to the reply that the record lacks.
  std::erase_if(ranked, [&](const Recalled& found) { return IsQuoted(*found.memory, session_); });
  const size_t allowed = OwnTurnsAllowed(question.text, recall.gate);
  // A step of a plan sees the turns of earlier steps only if it asks about the past.
  const storage::Plan& plan = session_.history.checkpoint->digest().plan();
  const int64_t step_from =
      plan.current_step() > 0 && recall.gate == v1::GATE_DECISION_OPEN_EVIDENCE ? plan.step_from() : 0;
  size_t own = 0;
  std::erase_if(ranked, [&](const Recalled& found) {
    return session_.Has(found.memory->source(), found.memory->sequence()) &&
           (found.memory->sequence() < step_from || !IsOwnTurnWanted(question.text, recall.gate, found) ||
            ++own > allowed);
  });
}

absl::Status Retriever::SearchEpisodes(MemoryQuery query, int room, Recall& recall) {
  query.narrow = [&, question = query.question](std::vector<Recalled>& ranked) {
    Gate(question, ranked, recall);
    KeepWhatMayFit(ranked, std::min(room, recall.most_tokens));
  };
  ASSIGN_OR_RETURN(recall.memories, Search({session_.key, session_.record.memory_namespace()}, std::move(query)));
  return absl::OkStatus();
}

absl::StatusOr<Recall> Retriever::Remember(const Question& question, const Draft& draft) {
  const MemoryFilter unseen = NotYetShown(session_, agent_);
  const Scope scope{session_.key, session_.record.memory_namespace()};
  Recall recall;
  if (const std::optional<v1::GateDecision> closed = CloseWithoutSearch(question.text, request_.recall())) {
    recall.gate = *closed;
    if (request_.recall() != v1::RECALL_MODE_NEVER) RETURN_IF_ERROR(AddProfile(scope, unseen, recall));
    return recall;
  }
  recall.gate = JudgeEvidence(question.text, request_.recall(), {});  // It stands if there is nothing to search.
  const Reading reading = Reading::OfMessage(question.text);
  const bool looks_back = reading.Is(Sense::kRecall) || reading.Is(Sense::kRecap);
  const std::optional<Period> period = PeriodOf(question.text, session_, now_);
  const MemoryQuery query{.question = question,
                          .recent = RecentTalk(session_),
                          .period = period,
                          .latest_session = reading.Is(Sense::kRecap) && !period,
                          .period_first = looks_back && IsPersonal(question.text),
                          .now = now_,
                          .scope = session_.record.scope(),
                          .gated = true,
                          .session = session_.key.session,
                          .accepts = unseen};
  ASSIGN_OR_RETURN(const PageChooser page, PageChooser::Create(call_, *store_, long_term_, draft, query));
  // With all of the page in view only episodes are left to find, and their words will do unless they are asked for.
  const bool by_words = page.in_place() && page.whole() && !looks_back && !HasCue(question.text, Cue::kEarlierTime) &&
                        request_.recall() != v1::RECALL_MODE_ALWAYS &&
                        session_.history.checkpoint->window().folded_through() == 0;
  const std::optional<Vector> known = by_words ? std::exchange(vector_, Vector()) : std::nullopt;
  RETURN_IF_ERROR(SearchEpisodes(query, RoomForMemories(draft), recall));
  if (!page.whole() || !page.in_place()) RETURN_IF_ERROR(page.SearchTeam(vector_, recall.memories));
  if (by_words) vector_ = known;
  if (!looks_back) DropOutdatedReplies(chunks_, recall.memories);
  if (!recall.memories.empty() && !IsOpen(recall.gate)) recall.gate = v1::GATE_DECISION_OPEN_EVIDENCE;
  RETURN_IF_ERROR(AddProfile(scope, unseen, recall));
  // One line of the page may have been overturned by any other.
  if (page.in_place() || request_.recall() == v1::RECALL_MODE_ALWAYS || IsPersonal(question.text) ||
      std::ranges::any_of(recall.memories, &Recalled::on_page))
    RETURN_IF_ERROR(page.Place(vector_, recall));
  if (!recall.page.empty() && !IsOpen(recall.gate)) recall.gate = v1::GATE_DECISION_OPEN_PERSONAL;
  return recall;
}

absl::Status Retriever::AddProfile(const Scope& scope, const MemoryFilter& unseen, Recall& recall) {
  const std::vector<std::string> fields(options_.profile_fields().begin(), options_.profile_fields().end());
  ASSIGN_OR_RETURN(const std::vector<MemoryPtr> stated, long_term_.FindKeys(call_, scope, fields, now_));
  std::vector<Recalled> wanted;
  for (size_t i = 0; i < fields.size(); ++i) {
    if (stated[i]) {
      wanted.push_back({.memory = stated[i]});
      continue;
    }
    recall.missing_profile_fields.push_back(fields[i]);
    MemoryQuery query{.question = {fields[i]},
                      .vector = Vector(),
                      .now = now_,
                      .scope = session_.record.scope(),
                      .accepts = [](const storage::Memory& memory) { return memory.speaker() != "assistant"; }};
    query.narrow = KeepNewestWithAllWords;
    ASSIGN_OR_RETURN(const std::vector<Recalled> said, long_term_.Search(call_, scope, query));
    wanted.insert(wanted.end(), said.begin(), said.end());
  }
  std::erase_if(wanted, [&](const Recalled& found) { return !unseen(*found.memory); });
  if (!wanted.empty() && !IsOpen(recall.gate)) recall.gate = v1::GATE_DECISION_OPEN_PROFILE;
  recall.memories.insert(recall.memories.begin(), wanted.begin(), wanted.end());
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Recalled>> Retriever::LookUp(const Question& question) {
  if (IsSmallTalk(question.text)) return std::vector<Recalled>();
  const std::vector<std::string> collections(options_.collections().begin(), options_.collections().end());
  ASSIGN_OR_RETURN(chunks_, SearchKnowledge(call_, *store_, long_term_, collections,
                                            {question, request_.knowledge_filter(), AudiencesOf(call_, request_),
                                             kChunks, /*gated=*/true}));
  return chunks_;
}

Audiences AudiencesOf(const CallContext& call, const v1::AssembleContextRequest& request) {
  const auto filtered = request.knowledge_filter().find("audience");
  return Audiences::OfCaller(call, request.audiences(),
                             std::array{filtered != request.knowledge_filter().end() ? filtered->second : ""});
}

absl::StatusOr<FrameEdit> DropOutdatedKnowledge(Transaction& txn, const Session& session, const Audiences& audiences) {
  absl::flat_hash_set<const storage::Injection*> outdated;
  for (const storage::Injection& injection : session.frame().injections()) {
    for (const int64_t id : injection.chunks()) {
      ASSIGN_OR_RETURN(const bool served, MayServe(txn, session.key.tenant, id, audiences));
      if (!served) outdated.insert(&injection);
    }
  }
  if (outdated.empty()) return FrameEdit{};
  return FrameEdit{.causes = {v1::EPOCH_CAUSE_MEMORY_DELETED},
                   .removed_injections =
                       FindInjections(session.frame(), [&](const auto& each) { return outdated.contains(&each); })};
}

}  // namespace contextd
