#include "service/engine/manage/memories.h"

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "memory/long_term/facts.h"
#include "memory/long_term/rulings.h"
#include "memory/session/message.h"
#include "memory/store/tables/erasure.h"
#include "memory/store/tables/memories.h"
#include "service/assembly/render/memory_block.h"
#include "service/engine/checks.h"
#include "service/engine/manage/user_export.h"

namespace contextd {
namespace {

constexpr size_t kLongestText = 8 << 10;
constexpr int64_t kLongestTtlSeconds = int64_t{100} * 366 * 24 * 3600;
constexpr int kDefaultMatches = 10;
constexpr int kMostMatches = 100;
constexpr size_t kMostNamespaces = 100;
constexpr int64_t kListBatch = 256;

template <typename Request>
absl::StatusOr<UserKey> UserKeyOf(const std::string& tenant, const Request& request) {
  RETURN_IF_ERROR(CheckId(request.user_id(), "user_id"));
  if constexpr (requires { request.memory_id(); }) RETURN_IF_ERROR(CheckId(request.memory_id(), "memory_id"));
  return UserKey{tenant, request.user_id()};
}

absl::Status CheckText(const std::string& text, size_t longest, absl::string_view field) {
  return IsBlank(text) ? Invalid(field, ": is required") : CheckSize(text.size(), longest, field);
}

absl::Status CheckTtl(const google::protobuf::Duration& ttl, absl::string_view field) {
  if (ttl.seconds() >= 0 && ttl.nanos() >= 0 && ttl.seconds() <= kLongestTtlSeconds) return absl::OkStatus();
  return Invalid(field, ": must be from 0 to 100 years");
}

absl::Status CheckFact(const v1::Memory& memory) {
  RETURN_IF_ERROR(CheckOptionalId(memory.memory_id(), "memory.memory_id"));
  if (absl::StartsWith(memory.memory_id(), kGeneratedNamePrefix)) {
    return Invalid("memory.memory_id: \"", kGeneratedNamePrefix, "\" starts only the ids that contextd gives");
  }
  const bool profile = memory.kind() == v1::MEMORY_KIND_PROFILE;
  if (!profile && memory.kind() != v1::MEMORY_KIND_FACT && memory.kind() != v1::MEMORY_KIND_UNSPECIFIED) {
    return Invalid("memory.kind: must be FACT or PROFILE; turns come from AppendTurn");
  }
  RETURN_IF_ERROR(CheckText(memory.text(), kLongestText, "memory.text"));
  RETURN_IF_ERROR(profile ? CheckId(memory.key(), "memory.key") : CheckOptionalId(memory.key(), "memory.key"));
  RETURN_IF_ERROR(CheckOptionalId(memory.memory_namespace(), "memory.memory_namespace"));
  RETURN_IF_ERROR(CheckTime(memory.time(), "memory.time"));
  RETURN_IF_ERROR(CheckTime(memory.expire_time(), "memory.expire_time"));
  RETURN_IF_ERROR(CheckTtl(memory.ttl(), "memory.ttl"));
  return CheckMetadata(memory.metadata(), "memory.metadata");
}

absl::Status CheckFilter(const v1::MemoryFilter& filter) {
  if (filter.kinds_size() > v1::MemoryKind_ARRAYSIZE) return Invalid("filter.kinds: names a kind twice");
  RETURN_IF_ERROR(CheckTime(filter.start_time(), "filter.start_time"));
  RETURN_IF_ERROR(CheckTime(filter.end_time(), "filter.end_time"));
  return CheckMetadata(filter.metadata(), "filter.metadata");
}

}  // namespace

absl::StatusOr<v1::PutMemoryResponse> Memories::Put(CallContext& call, const v1::PutMemoryRequest& request) {
  ASSIGN_OR_RETURN(const UserKey key, UserKeyOf(call.tenant(), request));
  RETURN_IF_ERROR(CheckFact(request.memory()));
  v1::PutMemoryResponse reply;
  RETURN_IF_ERROR(WriteAsUser(call, parts_.store, key, [&](Transaction& txn, const UserRow&) -> absl::Status {
    ASSIGN_OR_RETURN(reply, PutFact(txn, key, request.memory(), parts_.clock()));
    return absl::OkStatus();
  }));
  parts_.worker.Wake();
  return reply;
}

absl::StatusOr<v1::GetMemoryResponse> Memories::Get(CallContext& call, const v1::GetMemoryRequest& request) {
  ASSIGN_OR_RETURN(const UserKey key, UserKeyOf(call.tenant(), request));
  const absl::Time now = parts_.clock();
  return parts_.store.Fetch(call, [&](Transaction& txn) -> absl::StatusOr<v1::GetMemoryResponse> {
    ASSIGN_OR_RETURN(const storage::Memory memory, FindMemory(txn, key, request.memory_id(), now));
    v1::GetMemoryResponse reply;
    ASSIGN_OR_RETURN(*reply.mutable_memory(), DescribeMemory(txn, key, memory, now));
    return reply;
  });
}

absl::StatusOr<v1::UpdateMemoryResponse> Memories::Update(CallContext& call, const v1::UpdateMemoryRequest& request) {
  ASSIGN_OR_RETURN(const UserKey key, UserKeyOf(call.tenant(), request));
  if (request.has_text()) RETURN_IF_ERROR(CheckText(request.text(), kLongestText, "text"));
  RETURN_IF_ERROR(CheckTtl(request.ttl(), "ttl"));
  RETURN_IF_ERROR(CheckMetadata(request.metadata(), "metadata"));
  const absl::Time now = parts_.clock();
  v1::UpdateMemoryResponse reply;
  RETURN_IF_ERROR(WriteAsUser(call, parts_.store, key, [&](Transaction& txn, const UserRow&) -> absl::Status {
    ASSIGN_OR_RETURN(storage::Memory memory, FindMemory(txn, key, request.memory_id(), now));
    if (request.has_text() && request.text() != memory.text()) {
      RETURN_IF_ERROR(BeginCorrection(txn, key, memory));
      memory.set_text(request.text());
    }
    if (request.has_withheld() && request.withheld() != memory.has_withheld()) {
      if (request.withheld()) RETURN_IF_ERROR(WithholdDerived(txn, key, memory));
      request.withheld() ? memory.mutable_withheld()->Clear() : memory.clear_withheld();
      memory.set_restored(!request.withheld());
      memory.clear_reach();
    }
    if (request.has_ttl()) memory.set_expires(ExpiryAfter(request.ttl(), now));
    for (const auto& [name, value] : request.metadata()) {
      (*memory.mutable_metadata())[name] = value;
      if (value.empty()) memory.mutable_metadata()->erase(name);
    }
    RETURN_IF_ERROR(CheckMetadata(memory.metadata(), "metadata"));
    RETURN_IF_ERROR(RuleChanged(txn, key, memory));
    RETURN_IF_ERROR(ReplaceMemory(txn, key, memory));
    ASSIGN_OR_RETURN(*reply.mutable_memory(), DescribeMemory(txn, key, memory, now));
    return absl::OkStatus();
  }));
  parts_.worker.Wake();
  return reply;
}

absl::StatusOr<v1::ListMemoriesResponse> Memories::List(CallContext& call, const v1::ListMemoriesRequest& request) {
  ASSIGN_OR_RETURN(const UserKey key, UserKeyOf(call.tenant(), request));
  RETURN_IF_ERROR(CheckFilter(request.filter()));
  ASSIGN_OR_RETURN(const Page page, ReadPage(request.page_size(), request.page_token(), 1));
  int64_t after = 0;
  if (!request.page_token().empty() && !absl::SimpleAtoi(page.after[0], &after)) {
    return Invalid("page_token: is not from ListMemories");
  }
  const absl::Time now = parts_.clock();
  const auto wanted = [&](const storage::Memory& memory) {
    return (!request.has_memory_namespace() || request.memory_namespace() == memory.memory_namespace()) &&
           !HasExpired(memory, now) && Passes(memory, request.filter());
  };
  return parts_.store.Fetch(call, [&](Transaction& txn) -> absl::StatusOr<v1::ListMemoriesResponse> {
    v1::ListMemoriesResponse reply;
    ASSIGN_OR_RETURN(const std::vector<std::string> names,
                     after == 0 ? ReadNamespaces(txn, key, kMostNamespaces) : std::vector<std::string>());
    reply.mutable_memory_namespaces()->Assign(names.begin(), names.end());
    for (size_t bytes = 0;;) {
      ASSIGN_OR_RETURN(const std::vector<storage::Memory> batch, ReadMemoriesAfter(txn, key, after, kListBatch));
      if (batch.empty()) return reply;
      for (const storage::Memory& memory : batch) {
        after = memory.id();
        if (!wanted(memory)) continue;
        ASSIGN_OR_RETURN(v1::Memory described, DescribeMemory(txn, key, memory, now));
        if (!described.superseded_by().empty() && !request.filter().include_superseded()) continue;
        if (reply.memories_size() == page.size || bytes > kPageBytes) {
          reply.set_next_page_token(PageToken({absl::StrCat(after - 1)}));
          return reply;
        }
        bytes += described.ByteSizeLong();
        *reply.add_memories() = std::move(described);
      }
    }
  });
}

absl::StatusOr<v1::SearchMemoriesResponse> Memories::Search(CallContext& call,
                                                            const v1::SearchMemoriesRequest& request) {
  ASSIGN_OR_RETURN(const UserKey key, UserKeyOf(call.tenant(), request));
  RETURN_IF_ERROR(CheckOptionalId(request.memory_namespace(), "memory_namespace"));
  RETURN_IF_ERROR(CheckText(request.query(), kLongestLabel, "query"));
  RETURN_IF_ERROR(CheckFilter(request.filter()));
  if (request.limit() < 0) return Invalid("limit: must not be negative");
  const absl::Time now = parts_.clock();
  MemoryQuery query{.question = {request.query()},
                    .period = FindPeriod(request.query(), absl::ToCivilDay(now, absl::UTCTimeZone())),
                    .now = now,
                    .include_superseded = request.filter().include_superseded(),
                    .accepts = [&](const storage::Memory& memory) { return Passes(memory, request.filter()); }};
  ASSIGN_OR_RETURN(std::vector<Recalled> ranked,
                   parts_.long_term.Search(call, {key, request.memory_namespace()}, query));
  RETURN_IF_ERROR(CheckIndexesLoaded(call));
  KeepBest(ranked, request.limit() == 0 ? kDefaultMatches : std::min(request.limit(), kMostMatches));
  return parts_.store.Fetch(call, [&](Transaction& txn) -> absl::StatusOr<v1::SearchMemoriesResponse> {
    v1::SearchMemoriesResponse reply;
    for (const Recalled& found : ranked) {
      v1::MemoryMatch& match = *reply.add_matches();
      ASSIGN_OR_RETURN(*match.mutable_memory(), DescribeMemory(txn, key, *found.memory, now));
      match.set_score(found.score > 0 ? found.score / ranked.front().score : 0);
      match.set_coverage(found.coverage);
      if (found.similarity) match.set_similarity(*found.similarity);
    }
    return reply;
  });
}

absl::StatusOr<v1::DeleteMemoryResponse> Memories::Delete(CallContext& call, const v1::DeleteMemoryRequest& request) {
  ASSIGN_OR_RETURN(const UserKey key, UserKeyOf(call.tenant(), request));
  RETURN_IF_ERROR(WriteAsUser(call, parts_.store, key, [&](Transaction& txn, const UserRow&) -> absl::Status {
    ASSIGN_OR_RETURN(const storage::Memory memory, FindMemory(txn, key, request.memory_id(), parts_.clock()));
    return RuleDeleted(txn, key, memory);
  }));
  return v1::DeleteMemoryResponse();
}

absl::StatusOr<v1::ForgetSubjectResponse> Memories::Forget(CallContext& call, const v1::ForgetSubjectRequest& request) {
  ASSIGN_OR_RETURN(const UserKey key, UserKeyOf(call.tenant(), request));
  RETURN_IF_ERROR(CheckOptionalId(request.memory_namespace(), "memory_namespace"));
  RETURN_IF_ERROR(CheckForgetting(request));
  ASSIGN_OR_RETURN(const std::vector<storage::Memory> taken,
                   parts_.long_term.Withhold(call, {key, request.memory_namespace()}, request, parts_.clock()));
  v1::ForgetSubjectResponse reply;
  reply.set_count(static_cast<int>(taken.size()));
  size_t bytes = 0;
  for (auto memory = taken.begin(); memory != taken.end() && bytes < kPageBytes; ++memory)
    bytes += (*reply.add_memories() = Described(*memory)).ByteSizeLong();
  return reply;
}

absl::StatusOr<v1::GetPageResponse> Memories::GetPage(CallContext& call, const v1::GetPageRequest& request) {
  constexpr int kMostTokens = 125'000;
  ASSIGN_OR_RETURN(const UserKey key, UserKeyOf(call.tenant(), request));
  RETURN_IF_ERROR(CheckOptionalId(request.memory_namespace(), "memory_namespace"));
  RETURN_IF_ERROR(CheckZone(request.time_zone(), "time_zone"));
  MemoryQuery query{.now = parts_.clock()};
  if (request.has_scope()) query.scope = request.scope();
  ASSIGN_OR_RETURN(const PageLines page,
                   parts_.long_term.NewestOfPage(call, {key, request.memory_namespace()}, query, kMostTokens));
  RETURN_IF_ERROR(CheckIndexesLoaded(call));
  std::map<std::pair<int64_t, int64_t>, MemoryPtr> in_order;
  for (const Recalled& line : page.lines) {
    in_order[OrderOf(*line.memory)] = line.memory;
    for (const MemoryPtr& companion : line.companions) in_order[OrderOf(*companion)] = companion;
  }
  v1::GetPageResponse reply;
  std::vector<MemoryPtr> lines;
  for (const auto& [order, memory] : in_order) *reply.add_lines() = Described(*lines.emplace_back(memory));
  reply.set_text(MemoryLines(std::move(lines), ZoneNamed(request.time_zone())));
  reply.set_omitted(page.whole ? 0 : static_cast<int>(page.total - page.lines.size()));
  return reply;
}

absl::StatusOr<v1::ExportUserResponse> Memories::Export(CallContext& call, const v1::ExportUserRequest& request) {
  ASSIGN_OR_RETURN(const UserKey key, UserKeyOf(call.tenant(), request));
  return parts_.store.Fetch(call, [&](Transaction& txn) { return ExportUser(txn, key, request.page_token()); });
}

absl::StatusOr<v1::EraseUserResponse> Memories::Erase(CallContext& call, const v1::EraseUserRequest& request) {
  ASSIGN_OR_RETURN(const UserKey key, UserKeyOf(call.tenant(), request));
  absl::StatusOr<v1::EraseUserResponse> erased = EraseUser(call, parts_.store, key);
  parts_.short_term.Forget(key);
  parts_.openings.Forget(key.tenant);
  parts_.long_term.Forget(key);
  if (erased.ok() && request.wait_for_purge()) {
    RETURN_IF_ERROR(
        Within("the user is erased, but the purge failed and will be tried again", parts_.purger.Purge(call)));
  }
  return erased;
}

}  // namespace contextd
