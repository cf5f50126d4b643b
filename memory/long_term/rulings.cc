#include "memory/long_term/rulings.h"

#include "base/fingerprint.h"
#include "memory/long_term/facts.h"
#include "memory/long_term/recalled.h"
#include "memory/session/session.h"
#include "memory/store/tables/memories.h"
#include "memory/store/tables/rulings.h"
#include "retrieval/text/terms.h"

namespace contextd {
namespace {

// A message that is sent again may have another number, or be in another session, so it is known by its words.
uint64_t SubjectOf(const storage::Memory& memory) {
  return memory.origin() != 0 ? memory.origin() : Fingerprint(memory.text(), Fingerprint(memory.speaker()));
}

SessionKey StemFor(const UserKey& key, const storage::Memory& memory) { return StemKeyOf({key, memory.source()}); }

absl::Status Write(Transaction& txn, const UserKey& key, const storage::Memory& memory, const storage::Ruling& ruling) {
  if (memory.source().empty()) return absl::OkStatus();
  const storage::Memory& changed = ruling.changed();
  const bool hides = ruling.deleted() || changed.has_withheld() || changed.origin() != 0 || changed.expires() != 0;
  return WriteRuling(txn, StemFor(key, memory), IsTurn(memory) && hides ? memory.sequence() : 0, SubjectOf(memory),
                     ruling);
}

// The facts that were found in a turn, and the summaries that may quote it.
absl::StatusOr<std::vector<storage::Memory>> DerivedFrom(Transaction& txn, const UserKey& key,
                                                         const storage::Memory& memory) {
  if (!IsTurn(memory)) return std::vector<storage::Memory>();
  ASSIGN_OR_RETURN(std::vector<storage::Memory> later,
                   ReadMemoriesFrom(txn, {key, memory.source()}, memory.sequence()));
  std::erase_if(later, [&](const storage::Memory& each) {
    return each.kind() != storage::MEMORY_KIND_SUMMARY &&
           (each.kind() != storage::MEMORY_KIND_FACT || each.sequence() != memory.sequence());
  });
  return later;
}

absl::Status DeleteDerived(Transaction& txn, const UserKey& key, const storage::Memory& memory) {
  ASSIGN_OR_RETURN(const std::vector<storage::Memory> derived, DerivedFrom(txn, key, memory));
  for (const storage::Memory& each : derived) RETURN_IF_ERROR(DeleteMemory(txn, key, each.id()));
  return absl::OkStatus();
}

// False if it is not to be stored.
absl::StatusOr<bool> Obey(Transaction& txn, const UserKey& key, storage::Memory& memory) {
  const SessionKey stem = StemFor(key, memory);
  if (!IsTurn(memory)) {
    // A summary or a fact may tell of a message in other words. The other turns are remembered anyway.
    const int64_t first = memory.kind() == storage::MEMORY_KIND_SUMMARY ? 1 : memory.sequence();
    ASSIGN_OR_RETURN(const bool ruled, HasRulingOn(txn, stem, first, memory.sequence()));
    if (ruled) return false;
  }
  // "Yes" in one session is not "yes" in another.
  const bool distinctive = Terms(memory.text()).size() > 1;
  ASSIGN_OR_RETURN(const std::optional<storage::Ruling> ruling, ReadRuling(txn, stem, SubjectOf(memory), distinctive));
  if (!ruling) return true;
  // The message may now have another number or session, by which its summaries and facts are checked.
  RETURN_IF_ERROR(Write(txn, key, memory, *ruling));
  memory.MergeFrom(ruling->changed());
  return !ruling->deleted();
}

}  // namespace

absl::Status RuleDeleted(Transaction& txn, const UserKey& key, const storage::Memory& memory) {
  storage::Ruling ruling;
  ruling.set_deleted(true);
  RETURN_IF_ERROR(Write(txn, key, memory, ruling));
  RETURN_IF_ERROR(DeleteDerived(txn, key, memory));
  return DeleteMemory(txn, key, memory.id());
}

absl::Status BeginCorrection(Transaction& txn, const UserKey& key, storage::Memory& memory) {
  memory.set_origin(SubjectOf(memory));
  return DeleteDerived(txn, key, memory);
}

absl::Status WithholdDerived(Transaction& txn, const UserKey& key, const storage::Memory& memory) {
  ASSIGN_OR_RETURN(std::vector<storage::Memory> derived, DerivedFrom(txn, key, memory));
  for (storage::Memory& each : derived) each.mutable_withheld()->set_echo(true);
  return derived.empty() ? absl::OkStatus() : RewriteMemories(txn, key, absl::MakeSpan(derived));
}

absl::Status RuleChanged(Transaction& txn, const UserKey& key, const storage::Memory& memory) {
  storage::Ruling ruling;
  storage::Memory& changed = *ruling.mutable_changed();
  changed.set_origin(memory.origin());
  if (memory.origin() != 0) changed.set_text(memory.text());
  *changed.mutable_metadata() = memory.metadata();
  changed.set_expires(memory.expires());
  if (memory.has_withheld()) *changed.mutable_withheld() = memory.withheld();
  changed.set_reach(memory.reach());
  changed.set_settled(memory.settled());
  changed.set_restored(memory.restored());
  return Write(txn, key, memory, ruling);
}

absl::Status ApplyRulings(Transaction& txn, const SessionKey& key) {
  ASSIGN_OR_RETURN(const bool any, HasRulings(txn, key));
  ASSIGN_OR_RETURN(const std::vector<storage::Memory> memories,
                   any ? ReadMemoriesFrom(txn, key, 1) : std::vector<storage::Memory>());
  for (const storage::Memory& was : memories) {
    storage::Memory memory = was;
    ASSIGN_OR_RETURN(const bool stays, Obey(txn, key, memory));
    if (!stays) {
      RETURN_IF_ERROR(DeleteMemory(txn, key, was.id()));
    } else if (memory.text() != was.text() || memory.has_withheld() != was.has_withheld() ||
               memory.expires() != was.expires()) {
      RETURN_IF_ERROR(ReplaceMemory(txn, key, memory));
    }
  }
  return absl::OkStatus();
}

absl::Status InsertDerived(Transaction& txn, const UserKey& key, std::vector<storage::Memory> memories, bool resent) {
  const auto is_new = [&](const storage::Memory& memory) { return !resent && IsTurn(memory); };
  ASSIGN_OR_RETURN(const bool any, std::ranges::all_of(memories, is_new) ? false : HasRulings(txn, key));
  std::vector<storage::Memory> kept;
  for (storage::Memory& memory : memories) {
    ASSIGN_OR_RETURN(const bool stays, any && !is_new(memory) ? Obey(txn, key, memory) : true);
    if (stays) kept.push_back(std::move(memory));
  }
  return InsertMemories(txn, key, absl::MakeSpan(kept));
}

}  // namespace contextd
