#include "memory/long_term/withholding.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "base/unicode.h"
#include "memory/long_term/ranking.h"
#include "memory/session/session.h"
#include "retrieval/gate.h"
#include "retrieval/meaning/reading.h"
#include "retrieval/text/cues.h"

namespace contextd {
namespace {

// Scores. A subject is surely found from the first on. A request means something, so a guess is taken from the second
// on, or the third if it may mean what was just said. The next best goes too, unless the best leads it by so much.
constexpr float kFound = 0.65F;
constexpr float kGuessed = 0.2F;
constexpr float kGuessedBeside = 0.3F;
constexpr float kLead = 0.05F;
constexpr size_t kMostGuesses = 2;
constexpr float kForCaller = 0.3F;
// Beside its similarity: what a statement gains by the subject's words, by being like a secret, and by being from the
// time that the request names.
constexpr float kWords = 0.5F;
constexpr float kLikeSecret = 0.5F;
constexpr float kInPeriod = 0.2F;
constexpr int kDaysOff = 3;
constexpr float kOfReply = 0.9F;
constexpr float kImpersonal = 0.2F;
// Others are taken too if they have this share of the best one's.
constexpr float kNearBest = 0.8F;
// A word that more memories hold marks no statement.
constexpr size_t kMostHolders = 24;
// A reply is compared with so many of the newest that are withheld in its session.
constexpr size_t kMostStatements = 64;
// An echo has so many of the statement's own words. A person's also has this share of them.
constexpr int kEchoed = 2;
constexpr float kRetold = 0.3F;
// A guess at a name must be this much like it, in meaning and words together.
constexpr float kLikeName = 0.1F;
// A question of so few terms, in the middle of a session, is about what came before.
constexpr size_t kShortQuestion = 4;

bool IsBefore(const storage::Memory& a, const storage::Memory& b) { return OrderOf(a) < OrderOf(b); }

}  // namespace

const storage::Memory& Withholder::Now(const MemoryPtr& memory) const {
  const auto found = changed_.find(memory->id());
  return found != changed_.end() ? found->second : *memory;
}

void Withholder::Mark(const MemoryPtr& memory, v1::Withholding why, bool echo, storage::Reach reach) {
  if (echo && memory->restored()) return;
  taken_.insert(memory);
  if (Now(memory).has_withheld() && Now(memory).reach() >= reach) return;
  storage::Memory& changed = changed_.try_emplace(memory->id(), *memory).first->second;
  why.set_echo(echo);
  if (!changed.has_withheld()) *changed.mutable_withheld() = std::move(why);
  changed.set_reach(reach);
  changed.clear_restored();
}

bool Withholder::Follow(const MemoryPtr& memory) {
  MemoryPtr before = index_.Before(*memory);
  if (!before) before = index_.OffTheRecordAbove(*memory);
  if (!before || !Now(before).has_withheld()) return Now(memory).has_withheld();
  const v1::Withholding why = Now(before).withheld();
  const storage::Reach reach = Now(before).reach();
  if (!IsPersons(*memory) || before->sequence() == memory->sequence()) {
    Mark(memory, why, why.echo() || !IsPersons(*memory), reach);
  } else if (!memory->restored() &&
             (reach >= storage::REACH_NEXT || (reach == storage::REACH_FOLLOW_UPS && IsFollowUp(memory->text())))) {
    Mark(memory, why, /*echo=*/false, reach == storage::REACH_SESSION ? reach : storage::REACH_FOLLOW_UPS);
  }
  return Now(memory).has_withheld();
}

const std::vector<MemoryPtr>& Withholder::EchoesOf(const storage::Memory& statement) {
  const auto [known, is_new] = echoes_.try_emplace(statement.id());
  std::vector<MemoryPtr>& echoes = known->second;
  if (!is_new) return echoes;
  std::map<MemoryPtr, int> shared;
  int own = 0;
  for (const Term term : Distinct(Terms(SubjectIn(statement.text())))) {
    const std::vector<MemoryPtr> holders = index_.Holders(term, kMostHolders);
    const auto had_it = [&](const MemoryPtr& other) { return IsPersons(*other) && IsBefore(*other, statement); };
    if (holders.empty() || std::ranges::any_of(holders, had_it)) continue;
    ++own;
    for (const MemoryPtr& holder : holders) shared[holder] += IsBefore(statement, *holder) ? 1 : 0;
  }
  for (const auto& [memory, count] : shared) {
    const bool retold = count >= kEchoed && static_cast<float>(count) >= kRetold * static_cast<float>(own);
    const bool close = !IsPersons(*memory) && memory->source() == statement.source();
    if (retold || (!IsPersons(*memory) && count >= (close ? std::min(own, kEchoed) : kEchoed)))
      echoes.push_back(memory);
  }
  return echoes;
}

void Withholder::Take(const MemoryPtr& memory, const v1::Withholding& why, storage::Reach reach) {
  const auto go_on = [&](const MemoryPtr& from) {
    for (MemoryPtr next = index_.After(*from); next && Follow(next);) next = index_.After(*next);
  };
  const MemoryPtr first = index_.PiecesOf(*memory, 1).front();
  Mark(first, why, /*echo=*/false, reach);
  go_on(first);
  if (reach != storage::REACH_FOLLOW_UPS) return;
  for (const MemoryPtr& echo : EchoesOf(*memory)) {
    Mark(echo, why, /*echo=*/true, storage::REACH_UNSPECIFIED);
    go_on(echo);
  }
}

MemoryPtr Withholder::SaidBefore(const storage::Memory& memory) const {
  MemoryPtr last = index_.Before(*index_.PiecesOf(memory, 1).front());
  while (last && !IsPersons(*last)) last = index_.Before(*last);
  return last;
}

void Withholder::TakeThread(MemoryPtr last, const v1::Withholding& why) {
  while (true) {
    Take(last, why, storage::REACH_FOLLOW_UPS);
    const MemoryPtr earlier = SaidBefore(*last);
    if (!earlier || earlier->restored()) return;
    const std::string& before = index_.Before(*index_.PiecesOf(*last, 1).front())->text();
    const MemoryPtr reply = index_.After(*last);
    const std::vector<Term> terms = Distinct(Terms(earlier->text()));
    const auto repeats = [&](const MemoryPtr& later) {
      return later && std::ranges::any_of(Terms(later->text()), [&](Term term) {
               return std::ranges::count(terms, term) > 0 && !index_.Holders(term, kMostHolders).empty();
             });
    };
    const bool answers = before.ends_with('?') || before.ends_with("？");
    const bool asks_on = Terms(last->text()).size() <= kShortQuestion && Reading::OfMessage(last->text()).Asks();
    if (!answers && !asks_on && !IsFollowUp(last->text()) && !repeats(last) && !repeats(reply)) return;
    last = earlier;
  }
}

std::vector<Recalled> Withholder::Candidates(const Subject& subject, const MemoryPtr& request,
                                             const std::optional<Period>& period) const {
  if (subject.text.empty()) return {};
  MemoryQuery query{.question = {subject.text}, .vector = subject.vector, .now = now_, .include_withheld = true};
  query.accepts = [&](const storage::Memory& memory) {
    return !request || (IsBefore(memory, *request) && !memory.restored() &&
                        (memory.source() != request->source() || memory.sequence() != request->sequence()));
  };
  std::map<int64_t, Recalled> best;
  for (Recalled& found : index_.Match(query, subject.unrelated)) {
    found.score = found.similarity ? *found.similarity + (kWords * found.coverage) : found.coverage;
    if (const Vector vector = index_.vectors().Find(found.id);
        request && !vector.empty() && vector.size() == subject.secrets.size())
      found.score += kLikeSecret * Above(subject.unrelated, Similarity(vector, subject.secrets));
    if (period && period->Holds(DayOf(*found.memory, period->zone), kDaysOff)) found.score += kInPeriod;
    // A reply stands for what it answers, which it may put in the words by which the subject is now named.
    MemoryPtr asked = found.memory;
    while (asked && IsTurn(*asked) && !IsPersons(*asked)) asked = index_.Before(*asked);
    if (asked && asked != found.memory) {
      found.score *= kOfReply;
      found.memory = asked;
      found.id = asked->id();
    }
    // It is less likely to be fiction, a question that anyone might ask, or what is withheld already.
    const bool is_own = index_.page().Has(found.id) && !index_.page().IsFiction(*found.memory);
    if (!is_own && (request || !found.memory->has_withheld())) found.score -= kImpersonal;
    if (found.score > best[found.id].score && !found.memory->settled()) best[found.id] = found;
  }
  std::vector<Recalled> candidates;
  for (const auto& [id, found] : best) {
    if (found.memory) candidates.push_back(found);
  }
  KeepBest(candidates, candidates.size());
  return candidates;
}

bool Withholder::TakeBest(const std::vector<Recalled>& candidates, float least, const v1::Withholding& why) {
  if (candidates.empty() || candidates.front().score < least) return false;
  for (const Recalled& each : candidates) {
    if (each.score >= std::max(least, kNearBest * std::min(candidates.front().score, 1.0F)))
      Take(each.memory, why, storage::REACH_FOLLOW_UPS);
  }
  return true;
}

void Withholder::TakeSubject(const Subject& subject, const v1::Withholding& why) {
  TakeBest(Candidates(subject, nullptr, FindPeriod(subject.text, now_, absl::UTCTimeZone())), kForCaller, why);
}

void Withholder::TakeWords(absl::string_view words, const v1::Withholding& why) {
  const std::string folded = FoldCase(words);
  for (const MemoryPtr& memory : index_.All()) {
    if (absl::StrContains(FoldCase(memory->text()), folded))
      Take(memory, why, IsPersons(*memory) ? storage::REACH_FOLLOW_UPS : storage::REACH_UNSPECIFIED);
  }
}

void Withholder::Obey(const MemoryPtr& request, const Forgetting& forgetting, const Subject& subject) {
  using Extent = Forgetting::Extent;
  changed_.try_emplace(request->id(), *request).first->second.set_settled(true);
  if (request->restored()) return;
  v1::Withholding why;
  why.set_request(request->name());
  if (forgetting.extent == Extent::kConversation || forgetting.extent == Extent::kEverything) {
    for (const MemoryPtr& memory : index_.All()) {
      const bool within =
          forgetting.extent == Extent::kEverything || StemOf(memory->source()) == StemOf(request->source());
      if (within && IsBefore(*memory, *request) && !memory->restored())
        Mark(memory, why, /*echo=*/false, storage::REACH_UNSPECIFIED);
    }
    return Take(request, why,
                forgetting.extent == Extent::kConversation ? storage::REACH_SESSION : storage::REACH_UNSPECIFIED);
  }
  if (forgetting.extent == Extent::kWhatComesNext) {
    // "Forget my old address, I'll tell you the new one."
    std::vector<Recalled> named = Candidates(subject, request, std::nullopt);
    std::erase_if(named, [](const Recalled& each) { return each.coverage == 0; });
    return Take(request, why, TakeBest(named, kFound, why) ? storage::REACH_UNSPECIFIED : storage::REACH_NEXT);
  }

  if (forgetting.tells && !forgetting.looks_back) return Take(request, why, storage::REACH_FOLLOW_UPS);

  const MemoryPtr last = SaidBefore(*request);
  const std::optional<Period> period =
      FindPeriod(forgetting.asked, absl::FromUnixMicros(request->time()), absl::UTCTimeZone());
  const bool long_ago = forgetting.looks_back && (period || HasCue(forgetting.asked, Cue::kEarlierTime));
  // It may mean what was just said.
  const bool near = last && !forgetting.tells && !long_ago && !forgetting.names &&
                    (subject.text.empty() || forgetting.points || !forgetting.looks_back);
  const std::vector<Recalled> candidates = Candidates(subject, request, period);
  if (TakeBest(candidates, kFound, why))
    return Take(request, why, near ? storage::REACH_FOLLOW_UPS : storage::REACH_UNSPECIFIED);
  // Where it could mean either, both go: that can be undone, and a disclosure cannot.
  if (near) forgetting.sure ? TakeThread(last, why) : Take(last, why, storage::REACH_FOLLOW_UPS);
  const size_t guesses = forgetting.sure || forgetting.looks_back ? kMostGuesses : 0;
  for (const Recalled& each : absl::MakeConstSpan(candidates).first(std::min(candidates.size(), guesses))) {
    // "Forget my address" means that, however like a secret something else is.
    if (forgetting.names && each.similarity.value_or(0) + each.coverage < kLikeName) continue;
    if (each.score >= std::max(near ? kGuessedBeside : kGuessed, candidates.front().score - kLead))
      Take(each.memory, why, storage::REACH_FOLLOW_UPS);
  }
  if (subject.text.empty() && !near && !forgetting.looks_back) return Take(request, why, storage::REACH_NEXT);
  if (near || forgetting.tells || (!forgetting.looks_back && !forgetting.names))
    Take(request, why, storage::REACH_FOLLOW_UPS);
}

void Withholder::Consider(const MemoryPtr& memory) {
  if (Follow(memory) || IsPersons(*memory)) return;
  // The model still sees the statement in its session, and may repeat it at any time.
  const std::vector<MemoryPtr> withheld = index_.WithheldIn(memory->source());
  for (const MemoryPtr& statement : absl::MakeConstSpan(withheld).last(std::min(withheld.size(), kMostStatements))) {
    if (IsPersons(*statement) && std::ranges::count(EchoesOf(*statement), memory) > 0)
      Mark(memory, statement->withheld(), /*echo=*/true, storage::REACH_UNSPECIFIED);
  }
}

std::vector<storage::Memory> Withholder::Finish() {
  std::map<std::pair<std::string, int64_t>, v1::Withholding> messages;
  for (const auto& [id, memory] : changed_) {
    if (IsTurn(memory) && memory.has_withheld()) messages[{memory.source(), memory.sequence()}] = memory.withheld();
  }
  for (const MemoryPtr& memory : messages.empty() ? std::vector<MemoryPtr>() : index_.All()) {
    if (IsTurn(*memory)) continue;
    // A summary may quote any message before it.
    const auto from = messages.lower_bound(
        {memory->source(), memory->kind() == storage::MEMORY_KIND_SUMMARY ? 0 : memory->sequence()});
    if (from != messages.end() && from->first.first == memory->source() && from->first.second <= memory->sequence())
      Mark(memory, from->second, /*echo=*/true, storage::REACH_UNSPECIFIED);
  }
  std::vector<storage::Memory> changed;
  changed.reserve(changed_.size());
  for (const auto& [id, memory] : changed_) changed.push_back(memory);
  std::ranges::sort(changed, IsBefore);
  return changed;
}

std::vector<storage::Memory> Withholder::Taken() const {
  std::vector<storage::Memory> taken;
  taken.reserve(taken_.size());
  for (const MemoryPtr& memory : taken_) taken.push_back(Now(memory));
  std::ranges::sort(taken, IsBefore);
  return taken;
}

}  // namespace contextd
