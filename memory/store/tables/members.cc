#include "memory/store/tables/members.h"

#include "base/fingerprint.h"
#include "base/json.h"

namespace contextd {
namespace {

absl::StatusOr<std::vector<Membership>> ReadMembers(Transaction& txn, absl::string_view sql,
                                                    absl::Span<const Value> parameters) {
  std::vector<Membership> members;
  RETURN_IF_ERROR(txn.Query(sql, parameters, [&](const Row& row) {
    members.push_back({row.Text(0), row.Text(1), row.Int(2)});
    return absl::OkStatus();
  }));
  return members;
}

}  // namespace

storage::Memory Membership::Shared(storage::Memory memory) const {
  memory.set_place(SharedId(memory.place() > 0 ? memory.place() : memory.id()));
  memory.set_id(SharedId(memory.id()));
  memory.set_speaker(absl::StrCat(memory.kind() == storage::MEMORY_KIND_OUTCOME ? "done for " : "teammate ", user));
  memory.set_source(absl::StrCat(user, "/", memory.source()));
  memory.set_name(absl::StrCat(user, "/", memory.name()));
  return memory;
}

absl::Status JoinSpace(Transaction& txn, const UserKey& key, const std::string& space) {
  // It is random, so that an id of someone who was erased does not come to name another's line.
  constexpr uint64_t kNumbers = (uint64_t{1} << (63 - Membership::kIdBits)) - 1;
  const auto number = static_cast<int64_t>(1 + (static_cast<uint64_t>(RandomStamp()) % kNumbers));
  ASSIGN_OR_RETURN(const int64_t joined,
                   txn.Number("INSERT INTO members VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING RETURNING 1",
                              {key.tenant, key.user, space, number}));
  if (joined == 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<Membership> others, ReadOtherMembers(txn, key, space));
  if (std::ssize(others) < kMostMembers) return absl::OkStatus();
  return absl::FailedPreconditionError(
      absl::StrCat("turn.space: ", Quoted(space), " has ", kMostMembers, " members, which is the limit"));
}

absl::StatusOr<std::vector<Membership>> ReadOtherMembers(Transaction& txn, const UserKey& key,
                                                         const std::string& space) {
  return ReadMembers(
      txn,
      "SELECT user_id, space, number FROM members WHERE tenant = $1 AND user_id <> $2 AND space = $3 ORDER BY user_id",
      {key.tenant, key.user, space});
}

absl::StatusOr<Membership> ReadMember(Transaction& txn, const std::string& tenant, int64_t number) {
  ASSIGN_OR_RETURN(const std::vector<Membership> found,
                   ReadMembers(txn, "SELECT user_id, space, number FROM members WHERE tenant = $1 AND number = $2",
                               {tenant, number}));
  return found.empty() ? Membership() : found.front();
}

}  // namespace contextd
