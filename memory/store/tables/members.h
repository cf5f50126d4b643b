#pragma once

#include <string>
#include <vector>

#include "contextd/storage/memory.pb.h"
#include "memory/keys.h"
#include "memory/store/store.h"

// Who has spoken in a shared space. A line stays among its speaker's own rows, so whatever deletes it there takes it
// from the whole team. Others know it by an id that holds the member's number.
namespace contextd {

inline constexpr int64_t kMostMembers = 64;

struct Membership {
  static int64_t NumberIn(int64_t id) { return id >> kIdBits; }
  static int64_t OwnId(int64_t id) { return id & ((int64_t{1} << kIdBits) - 1); }
  int64_t SharedId(int64_t id) const { return (number << kIdBits) | id; }

  // Whether the others may see one of this member's memories. The assistant's words may repeat anything.
  bool Shares(const storage::Memory& memory) const {
    return memory.shared() && memory.scope() == space && memory.speaker() != "assistant" && !memory.by_assistant() &&
           (memory.kind() == storage::MEMORY_KIND_TURN || memory.kind() == storage::MEMORY_KIND_OUTCOME);
  }
  // As they see it.
  storage::Memory Shared(storage::Memory memory) const;

  static constexpr int kIdBits = 39;
  std::string user;
  std::string space;
  int64_t number = 0;
};

// FAILED_PRECONDITION if the space is full.
absl::Status JoinSpace(Transaction& txn, const UserKey& key, const std::string& space);

// All but that user.
absl::StatusOr<std::vector<Membership>> ReadOtherMembers(Transaction& txn, const UserKey& key,
                                                         const std::string& space);

// Its number is 0 if they have gone.
absl::StatusOr<Membership> ReadMember(Transaction& txn, const std::string& tenant, int64_t number);

}  // namespace contextd
