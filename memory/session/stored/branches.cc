#include "memory/session/stored/branches.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "base/erase_if.h"
#include "base/fingerprint.h"
#include "base/json.h"
#include "base/status.h"
#include "base/unicode.h"
#include "memory/session/message.h"
#include "memory/session/remember.h"
#include "memory/store/tables/links.h"
#include "memory/store/tables/memories.h"
#include "memory/store/tables/sessions.h"
#include "memory/store/tables/users.h"
#include "re2/re2.h"

namespace contextd {
namespace {

using Messages = absl::Span<const StoredMessage>;

// A history that has lost its opening is found by its last few messages, if they are too long to be another person's.
constexpr size_t kLastFew = 3;
constexpr size_t kTellingBytes = 300;
constexpr int64_t kMostCandidates = 8;
// So many of the newest requests are looked for one by one, and older ones ever more sparsely.
constexpr size_t kTriedInTurn = 16;
constexpr size_t kLongestStem = 200;

bool IsReply(const StoredMessage& row) { return row.entry.message().role() == v1::ROLE_ASSISTANT; }

class Chain {
 public:
  Chain(const std::string& named, Messages messages) : messages_(messages), salt_(Fingerprint(named)), whole_({salt_}) {
    for (const StoredMessage& row : messages) {
      own_.push_back(ContentFingerprint(row.entry.message()));
      whole_.push_back(Mixed(own_.back(), whole_.back()));
    }
  }

  // For the first `count` messages.
  std::vector<int64_t> Links(size_t count) const {
    std::vector<int64_t> links = {static_cast<int64_t>(whole_[count])};
    uint64_t last_few = ~salt_;
    size_t bytes = 0;
    for (size_t at = count - std::min(count, kLastFew); at < count; ++at) {
      last_few = Mixed(own_[at], last_few);
      bytes += messages_[at].entry.message().ByteSizeLong();
    }
    if (count >= kLastFew && bytes >= kTellingBytes) links.push_back(static_cast<int64_t>(last_few));
    return links;
  }

 private:
  static uint64_t Mixed(uint64_t value, uint64_t seed) { return Fingerprint(absl::StrCat(value), seed); }

  const Messages messages_;
  const uint64_t salt_;
  std::vector<uint64_t> own_;
  std::vector<uint64_t> whole_;
};

// The sessions that have seen the longest of this history's earlier requests.
absl::StatusOr<std::vector<std::string>> Candidates(Transaction& txn, const UserKey& user, const std::string& named,
                                                    Messages messages) {
  const Chain chain(named, messages);
  size_t passed = 0;
  size_t next = 0;
  for (size_t count = messages.size(); count > 0; --count) {
    const bool was_request = count == messages.size() || (IsReply(messages[count]) && !IsReply(messages[count - 1]));
    if (!was_request || passed++ < next) continue;
    next = passed + (passed / kTriedInTurn);
    for (const int64_t link : chain.Links(count)) {
      ASSIGN_OR_RETURN(std::vector<std::string> sessions, ReadLinked(txn, user, link, kMostCandidates));
      if (!sessions.empty()) return sessions;
    }
  }
  return std::vector<std::string>();
}

std::string NewId(const std::string& stem) {
  return absl::StrCat(stem.empty() ? "proxy" : StemOf(stem), stem.empty() ? "-" : "~",
                      absl::Hex(RandomStamp(), absl::kZeroPad16));
}

// What a reply said and called, however a client spaces, splits or numbers it.
std::string Gist(Messages reply) {
  std::string said;
  std::string called;
  for (const StoredMessage& row : reply) {
    said += TextOf(row.entry.message());
    for (const v1::ToolCall& call : row.entry.message().tool_calls()) absl::StrAppend(&called, ";", call.name());
  }
  std::erase_if(said, absl::ascii_isspace);
  return said + called;
}

void SortMembers(Json& json) {
  if (json.is_object()) std::ranges::stable_sort(json.items, {}, &Json::key);
  std::ranges::for_each(json.items, SortMembers);
}

void SortMembersOf(v1::OpaquePart& opaque) {
  Json json = Json::Parse(opaque.json()).value_or(Json{});
  SortMembers(json);
  opaque.set_json(json.Dump());
}

std::string Spelling(v1::Message message) {
  for (v1::Part& part : *message.mutable_parts()) {
    if (part.has_opaque()) SortMembersOf(*part.mutable_opaque());
    if (part.has_extra()) SortMembersOf(*part.mutable_extra());
  }
  for (v1::ToolCall& call : *message.mutable_tool_calls()) {
    if (call.has_extra()) SortMembersOf(*call.mutable_extra());
  }
  message.clear_time();
  message.clear_sequence();
  message.clear_interrupted();
  message.clear_unfinished();
  return message.SerializeAsString();
}

// Whether the client got the log's last reply otherwise than the provider gave it, because of built-in tools.
absl::StatusOr<bool> IsJoined(Transaction& txn, const SessionRow& row, const StoredMessage& reply) {
  const auto is_built_in = [&](const v1::ToolCall& call) {
    return std::ranges::count(row.record.frame().setting().built_in_tools(), call.name()) > 0;
  };
  bool joined = std::ranges::any_of(reply.entry.message().tool_calls(), is_built_in);
  const int64_t before = row.record.last_sequence() - 1;
  RETURN_IF_ERROR(
      ReadEntries(txn, row.key, before, before, [&](const storage::LogEntry& entry) { joined |= entry.built_in(); }));
  return joined;
}

// The log may end in a reply that was collected on its way to the client. If the client spells it otherwise, or drops
// its reasoning, the client's is the one that the provider will take, and replaces it with no fork.
absl::Status PreferTheEcho(Transaction& txn, Messages messages, Branch& branch) {
  const auto last = static_cast<size_t>(branch.row.record.last_sequence());
  Overlap& overlap = branch.overlap;
  const bool matched = overlap.in_log == last;
  if (overlap.in_log + 1 < last || overlap.given == 0) return absl::OkStatus();
  const Messages rest = messages.subspan(overlap.given - (matched ? 1 : 0));
  const Messages echo = rest.first(std::ranges::find_if_not(rest, IsReply) - rest.begin());
  if (echo.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const StoredMessage stored, ReadMessage(txn, branch.row.key, static_cast<int64_t>(last)));
  if (!IsReply(stored) || stored.entry.message().redacted()) return absl::OkStatus();
  const auto& hidden = branch.row.record.frame().setting().built_in_tools();
  ASSIGN_OR_RETURN(const bool joined, hidden.empty() ? false : IsJoined(txn, branch.row, stored));
  if (joined) {
    if (matched) return absl::OkStatus();
    StoredMessage shown = stored;
    EraseIf(*shown.entry.mutable_message()->mutable_tool_calls(),
            [&](const v1::ToolCall& call) { return std::ranges::count(hidden, call.name()) > 0; });
    branch.forks = !Gist(echo).ends_with(Gist({shown}));
    if (branch.forks || echo.size() > 1) return absl::OkStatus();
    branch.echo = ContentFingerprint(echo.front().entry.message());
    overlap.in_log = last;
    overlap.sequences.resize(++overlap.given, static_cast<int64_t>(last));
  } else if (!matched) {
    branch.forks = Gist({stored}) != Gist(echo);
  } else if (Spelling(stored.entry.message()) != Spelling(echo.front().entry.message())) {
    --overlap.in_log;
    overlap.sequences.resize(--overlap.given);
  }
  return absl::OkStatus();
}

}  // namespace

absl::string_view StemOf(absl::string_view session) {
  return Prefix(session.substr(0, session.find('~')), kLongestStem);
}

absl::StatusOr<std::vector<SessionKey>> ReadBranches(Transaction& txn, const SessionKey& key) {
  static const LazyRE2 kBranch = {"[^~]*~[0-9a-f]{16}"};
  ASSIGN_OR_RETURN(std::vector<SessionKey> keys, ReadSessionsUnder(txn, {key, key.session + "~"}));
  std::erase_if(keys, [](const SessionKey& each) { return !RE2::FullMatch(each.session, *kBranch); });
  return keys;
}

std::vector<int64_t> LinksOf(const std::string& named, Messages messages) {
  return Chain(named, messages).Links(messages.size());
}

absl::StatusOr<Branch> FindBranch(Transaction& txn, const UserKey& user, const std::string& named, Messages messages) {
  ASSIGN_OR_RETURN(std::vector<std::string> candidates, Candidates(txn, user, named, messages));
  if (!named.empty() && std::ranges::count(candidates, named) == 0) candidates.push_back(named);
  Branch best;
  bool name_is_free = false;
  for (const std::string& id : candidates) {
    Branch branch;
    ASSIGN_OR_RETURN(branch.row, ReadSession(txn, {user, id}));
    name_is_free |= id == named && branch.row.record.last_sequence() == 0;
    if (branch.row.record.last_sequence() == 0) continue;
    ASSIGN_OR_RETURN(branch.overlap, MatchLog(txn, branch.row.key, messages));
    branch.forks = std::cmp_less(branch.overlap.in_log, branch.row.record.last_sequence());
    if (std::pair(branch.overlap.given, !branch.forks) > std::pair(best.overlap.given, !best.forks))
      best = std::move(branch);
  }
  if (best.overlap.given > 0) {
    RETURN_IF_ERROR(PreferTheEcho(txn, messages, best));
    // A conversation that shares only an opening with another starts afresh.
    const bool shares_most = std::cmp_greater(2 * best.overlap.in_log, best.row.record.last_sequence());
    if (!best.forks || shares_most || best.row.key.session == named) return best;
  }
  return Branch{.row = {.key = {user, name_is_free ? named : NewId(named)}}};
}

absl::Status AdoptEcho(Transaction& txn, const Branch& branch) {
  ASSIGN_OR_RETURN(const SessionRow now, ReadSession(txn, branch.row.key));
  if (now.version != branch.row.version) return absl::AbortedError("the session changed");
  return SetFingerprint(txn, now.key, now.record.last_sequence(), branch.echo.value_or(0));
}

absl::Status SetAside(Transaction& txn, const Branch& branch, const TokenCounter& counter) {
  const SessionKey& key = branch.row.key;
  ASSIGN_OR_RETURN(const SessionRow now, ReadSession(txn, key));
  if (now.version != branch.row.version) return absl::AbortedError("the session changed");
  Session copy{{.key = {key, NewId(key.session)}, .record = now.record}};
  copy.record.set_history_stamp(RandomStamp());
  copy.record.clear_totals();  // Its calls are counted where they were made.
  if (now.record.memory_namespace() == key.session) copy.record.set_memory_namespace(copy.key.session);
  const auto shared = static_cast<int64_t>(branch.overlap.in_log);
  RETURN_IF_ERROR(WriteSession(txn, copy).status());
  RETURN_IF_ERROR(CopyBranch(txn, key, shared, copy.key.session));
  // The rewind that follows deletes the memories of these. Past calls may show them, but nothing recalls them again.
  copy.record.set_memory_namespace(copy.key.session);
  RETURN_IF_ERROR(ReadEntries(txn, key, shared + 1, kNewest,
                              [&](const storage::LogEntry& entry) { RememberMessage(entry, counter, copy); }));
  return InsertMemories(txn, copy.key, absl::MakeSpan(copy.changes.memories));
}

}  // namespace contextd
