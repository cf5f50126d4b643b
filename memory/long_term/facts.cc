#include "memory/long_term/facts.h"

#include <google/protobuf/util/time_util.h>

#include <algorithm>

#include "memory/long_term/recalled.h"
#include "memory/long_term/rulings.h"
#include "memory/store/tables/memories.h"

namespace contextd {
namespace {

using google::protobuf::util::TimeUtil;

storage::Memory ToStored(const v1::Memory& given, absl::Time now) {
  storage::Memory memory;
  memory.set_name(given.memory_id());
  memory.set_kind(given.kind() == v1::MEMORY_KIND_PROFILE ? storage::MEMORY_KIND_PROFILE : storage::MEMORY_KIND_FACT);
  memory.set_text(given.text());
  memory.set_key(given.key());
  memory.set_speaker(given.key().empty() ? "fact" : given.key());
  memory.set_memory_namespace(given.memory_namespace());
  memory.set_time(given.has_time() ? TimeUtil::TimestampToMicroseconds(given.time()) : absl::ToUnixMicros(now));
  memory.set_expires(given.has_expire_time()
                         ? std::max<int64_t>(TimeUtil::TimestampToMicroseconds(given.expire_time()), 1)
                         : ExpiryAfter(given.ttl(), now));
  *memory.mutable_metadata() = given.metadata();
  return memory;
}

bool SaysTheSame(const storage::Memory& a, const storage::Memory& b) {
  return a.text() == b.text() && a.key() == b.key() && a.kind() == b.kind() &&
         a.memory_namespace() == b.memory_namespace();
}

// The memory that an earlier try stored under this name, if any.
absl::StatusOr<std::optional<storage::Memory>> EarlierTry(Transaction& txn, const UserKey& key,
                                                          const storage::Memory& memory, absl::Time now) {
  ASSIGN_OR_RETURN(std::optional<storage::Memory> held, ReadNamedMemory(txn, key, memory.name()));
  if (held && HasExpired(*held, now)) {
    RETURN_IF_ERROR(DeleteMemory(txn, key, held->id()));
    held.reset();
  }
  if (!held || SaysTheSame(*held, memory)) return held;
  return absl::AlreadyExistsError(
      absl::StrCat("memory.memory_id: \"", memory.name(), "\" holds something else; use UpdateMemory or another id"));
}

}  // namespace

int64_t ExpiryAfter(const google::protobuf::Duration& ttl, absl::Time now) {
  if (ttl.seconds() == 0 && ttl.nanos() == 0) return 0;
  return absl::ToUnixMicros(now) + TimeUtil::DurationToMicroseconds(ttl);
}

absl::StatusOr<v1::PutMemoryResponse> PutFact(Transaction& txn, const UserKey& key, const v1::Memory& given,
                                              absl::Time now) {
  v1::PutMemoryResponse reply;
  storage::Memory memory = ToStored(given, now);
  ASSIGN_OR_RETURN(const std::optional<storage::Memory> earlier, EarlierTry(txn, key, memory, now));
  ASSIGN_OR_RETURN(const std::optional<storage::Memory> current, ReadCurrent(txn, key, memory, now));
  const storage::Memory* const outdated = current && current->time() <= memory.time() ? &*current : nullptr;
  if (earlier) {
    memory = *earlier;
  } else if (outdated != nullptr && !outdated->has_withheld() && outdated->source().empty() && memory.name().empty() &&
             SaysTheSame(*outdated, memory)) {
    memory.set_id(outdated->id());
    memory.set_name(outdated->name());
    memory.set_time(outdated->time());
    // Left alone if it can be, since a memory that is replaced costs the sessions that show it their cache.
    if (memory.expires() != outdated->expires() || memory.metadata().size() != outdated->metadata().size() ||
        !HasAll(outdated->metadata(), memory.metadata())) {
      RETURN_IF_ERROR(ReplaceMemory(txn, key, memory));
    }
  } else {
    RETURN_IF_ERROR(InsertMemories(txn, key, {&memory, 1}));
    if (outdated != nullptr) reply.set_superseded(outdated->name());
  }
  ASSIGN_OR_RETURN(*reply.mutable_memory(), DescribeMemory(txn, key, memory, now));
  return reply;
}

absl::Status PutExtractedFacts(Transaction& txn, const UserKey& key, std::vector<storage::Memory> facts,
                               absl::Time now) {
  for (storage::Memory& fact : facts) {
    fact.set_kind(storage::MEMORY_KIND_FACT);
    fact.set_speaker(fact.key());
    ASSIGN_OR_RETURN(const std::optional<storage::Memory> current, ReadCurrent(txn, key, fact, now));
    if (!current || current->text() != fact.text()) RETURN_IF_ERROR(InsertDerived(txn, key, {fact}, /*resent=*/false));
  }
  return absl::OkStatus();
}

absl::StatusOr<storage::Memory> FindMemory(Transaction& txn, const UserKey& key, const std::string& name,
                                           absl::Time now) {
  ASSIGN_OR_RETURN(std::optional<storage::Memory> memory, ReadNamedMemory(txn, key, name));
  if (memory && !HasExpired(*memory, now)) return *std::move(memory);
  return absl::NotFoundError(absl::StrCat("user \"", key.user, "\" has no memory \"", name, "\""));
}

absl::StatusOr<std::optional<storage::Memory>> ReadIfCurrent(Transaction& txn, const UserKey& key, int64_t id,
                                                             absl::Time now) {
  ASSIGN_OR_RETURN(std::optional<storage::Memory> memory, ReadMemory(txn, key, id));
  if (!memory || HasExpired(*memory, now) || memory->has_withheld()) return std::nullopt;
  ASSIGN_OR_RETURN(const std::optional<storage::Memory> successor, ReadSuccessor(txn, key, *memory, now));
  if (successor) memory.reset();
  return memory;
}

absl::Status ReplaceMemory(Transaction& txn, const UserKey& key, storage::Memory& memory) {
  RETURN_IF_ERROR(DeleteMemory(txn, key, memory.id()));
  memory.set_place(PlaceOf(memory));
  return InsertMemories(txn, key, {&memory, 1});
}

v1::Memory Described(const storage::Memory& memory) {
  v1::Memory described;
  described.set_memory_id(memory.name());
  described.set_kind(static_cast<v1::MemoryKind>(memory.kind()));
  described.set_text(memory.text());
  described.set_key(memory.key());
  described.set_memory_namespace(memory.memory_namespace());
  *described.mutable_time() = TimeUtil::MicrosecondsToTimestamp(memory.time());
  *described.mutable_metadata() = memory.metadata();
  if (memory.expires() > 0) *described.mutable_expire_time() = TimeUtil::MicrosecondsToTimestamp(memory.expires());
  if (IsTurn(memory)) described.set_speaker(memory.speaker());
  described.set_scope(memory.scope());
  described.set_shared(memory.shared());
  if (memory.has_withheld()) *described.mutable_withheld() = memory.withheld();
  described.set_session_id(memory.source());
  described.set_sequence(memory.sequence());
  return described;
}

absl::StatusOr<v1::Memory> DescribeMemory(Transaction& txn, const UserKey& key, const storage::Memory& memory,
                                          absl::Time now) {
  v1::Memory described = Described(memory);
  ASSIGN_OR_RETURN(const std::optional<storage::Memory> successor, ReadSuccessor(txn, key, memory, now));
  if (successor) described.set_superseded_by(successor->name());
  return described;
}

bool HasAll(const Metadata& metadata, const Metadata& wanted) {
  return std::ranges::all_of(wanted, [&](const auto& pair) {
    const auto found = metadata.find(pair.first);
    return found != metadata.end() && found->second == pair.second;
  });
}

bool Passes(const storage::Memory& memory, const v1::MemoryFilter& filter) {
  return (filter.kinds().empty() || std::ranges::count(filter.kinds(), int{memory.kind()}) > 0) &&
         (filter.key().empty() || filter.key() == memory.key()) &&
         (filter.session_id().empty() || filter.session_id() == memory.source()) &&
         (!filter.has_start_time() || memory.time() >= TimeUtil::TimestampToMicroseconds(filter.start_time())) &&
         (!filter.has_end_time() || memory.time() < TimeUtil::TimestampToMicroseconds(filter.end_time())) &&
         (!filter.has_withheld() || filter.withheld() == memory.has_withheld()) &&
         HasAll(memory.metadata(), filter.metadata());
}

}  // namespace contextd
