#include "memory/long_term/withholding.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "base/unicode.h"
#include "retrieval/gate.h"
#include "retrieval/meaning/reading.h"

namespace contextd {
namespace {

// A request that points at something close by needs this strength to reach further.
constexpr float kOnSubjectBesideOwn = 0.5F;
// Others are taken too if they have this share of the best one's.
constexpr float kNearBest = 0.8F;
// A word that more memories hold marks no statement.
constexpr size_t kMostHolders = 24;
// An echo has so many of the statement's own words. A person's also has this share of them.
constexpr int kEchoed = 2;
constexpr float kRetold = 0.3F;
// A subject of more terms than this is itself what the message tells.
constexpr size_t kLongestName = 4;

bool IsBefore(const storage::Memory& a, const storage::Memory& b) { return OrderOf(a) < OrderOf(b); }

}  // namespace

const storage::Memory& Withholder::Now(const MemoryPtr& memory) const {
  const auto found = changed_.find(memory->id());
  return found != changed_.end() ? found->second : *memory;
}

void Withholder::Mark(const MemoryPtr& memory, v1::Withholding why, bool echo, storage::Reach reach) {
  if (Now(memory).has_withheld() || (echo && memory->restored())) return;
  storage::Memory& changed = changed_.try_emplace(memory->id(), *memory).first->second;
  why.set_echo(echo);
  *changed.mutable_withheld() = std::move(why);
  changed.set_reach(reach);
  changed.clear_restored();
}

bool Withholder::Follow(const MemoryPtr& memory) {
  const MemoryPtr before = index_.Before(*memory);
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

std::vector<MemoryPtr> Withholder::EchoesOf(const storage::Memory& statement) const {
  std::map<MemoryPtr, int> shared;
  int own = 0;
  for (const Term term : Distinct(Terms(SubjectIn(statement.text())))) {
    const std::vector<MemoryPtr> holders = index_.Holders(term, kMostHolders);
    const auto had_it = [&](const MemoryPtr& other) { return IsPersons(*other) && IsBefore(*other, statement); };
    if (holders.empty() || std::ranges::any_of(holders, had_it)) continue;
    ++own;
    for (const MemoryPtr& holder : holders) shared[holder] += IsBefore(statement, *holder) ? 1 : 0;
  }
  std::vector<MemoryPtr> echoes;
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
  for (const MemoryPtr& derived : index_.DerivedFrom(*memory))
    Mark(derived, why, /*echo=*/true, storage::REACH_UNSPECIFIED);
  if (reach != storage::REACH_FOLLOW_UPS) return;
  for (const MemoryPtr& echo : EchoesOf(*memory)) {
    Mark(echo, why, /*echo=*/true, storage::REACH_UNSPECIFIED);
    go_on(echo);
  }
}

bool Withholder::TakeSubject(const Subject& subject, const MemoryPtr& request, const v1::Withholding& why) {
  MemoryQuery query{.question = {subject.text}, .vector = subject.vector, .now = now_, .include_withheld = true};
  query.accepts = [&](const storage::Memory& memory) {
    return !request || (IsBefore(memory, *request) && !memory.restored() && !ReadForgetting(memory.text()) &&
                        (memory.source() != request->source() || memory.sequence() != request->sequence()));
  };
  std::vector<Recalled> found = index_.Match(query, subject.unrelated);
  // A reply may put the subject in the words by which it is now named.
  for (Recalled& each : found) {
    each.score = Strength(each);
    for (MemoryPtr before = each.memory; before && IsTurn(*before); before = index_.Before(*before)) {
      if (!IsPersons(*before)) continue;
      if (before != each.memory) each.score *= kNearBest;
      each.memory = before;
      break;
    }
  }
  // A question that anyone might ask is no secret.
  std::erase_if(found, [&](const Recalled& each) {
    return IsPersons(*each.memory) && Strength(each) < kOnSubjectBesideOwn && IsImpersonal(each.memory->text());
  });
  KeepBest(found, found.size());
  if (found.empty() || found.front().score < subject.least) return false;
  for (const Recalled& each : found) {
    if (each.score >= std::max(subject.least, kNearBest * std::min(found.front().score, 1.0F)))
      Take(each.memory, why, storage::REACH_FOLLOW_UPS);
  }
  return true;
}

void Withholder::TakeWords(absl::string_view words, const v1::Withholding& why) {
  const std::string folded = FoldCase(words);
  for (const MemoryPtr& memory : index_.All()) {
    if (absl::StrContains(FoldCase(memory->text()), folded))
      Take(memory, why, IsPersons(*memory) ? storage::REACH_FOLLOW_UPS : storage::REACH_UNSPECIFIED);
  }
}

void Withholder::Obey(const MemoryPtr& request, const Forgetting& forgetting, Subject subject) {
  using Extent = Forgetting::Extent;
  changed_.try_emplace(request->id(), *request).first->second.set_settled(true);
  if (request->restored()) return;
  v1::Withholding why;
  why.set_request(request->name());
  if (forgetting.extent == Extent::kConversation || forgetting.extent == Extent::kEverything) {
    for (const MemoryPtr& memory : index_.All()) {
      const bool within = forgetting.extent == Extent::kEverything || memory->source() == request->source();
      if (within && IsBefore(*memory, *request)) Mark(memory, why, /*echo=*/false, storage::REACH_UNSPECIFIED);
    }
    return Take(request, why,
                forgetting.extent == Extent::kConversation ? storage::REACH_SESSION : storage::REACH_UNSPECIFIED);
  }
  if (forgetting.extent == Extent::kWhatComesNext) return Take(request, why, storage::REACH_NEXT);

  MemoryPtr last = index_.Before(*index_.PiecesOf(*request, 1).front());
  while (last && !IsPersons(*last)) last = index_.Before(*last);
  const bool tells = forgetting.tells || Terms(subject.text).size() > kLongestName;
  if (forgetting.points && (tells || last)) subject.least = kOnSubjectBesideOwn;
  if (!subject.text.empty() && TakeSubject(subject, request, why))
    return Take(request, why, storage::REACH_UNSPECIFIED);
  const bool vague = subject.text.empty() || forgetting.points;
  if (last && vague && !forgetting.tells) Take(last, why, storage::REACH_FOLLOW_UPS);
  if (tells || vague) Take(request, why, tells || last ? storage::REACH_FOLLOW_UPS : storage::REACH_NEXT);
}

void Withholder::Consider(const MemoryPtr& memory) {
  if (Follow(memory) || IsPersons(*memory)) return;
  // The model still sees the statement in its session, and may repeat it at any time.
  for (const MemoryPtr& statement : index_.WithheldIn(memory->source())) {
    if (IsPersons(*statement) && std::ranges::count(EchoesOf(*statement), memory) > 0)
      Mark(memory, statement->withheld(), /*echo=*/true, storage::REACH_UNSPECIFIED);
  }
}

std::vector<storage::Memory> Withholder::Changed() const {
  std::vector<storage::Memory> changed;
  for (const auto& [id, memory] : changed_) changed.push_back(memory);
  std::ranges::sort(changed, IsBefore);
  return changed;
}

}  // namespace contextd
