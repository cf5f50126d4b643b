#include "memory/session/stored/branches.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "base/erase_if.h"
#include "base/fingerprint.h"
#include "base/json.h"
#include "base/status.h"
#include "memory/session/message.h"
#include "memory/store/tables/links.h"
#include "memory/store/tables/sessions.h"
#include "re2/re2.h"

namespace contextd {
namespace {

using Messages = absl::Span<const StoredMessage>;

// A history that has lost its opening is found by its last few messages, if they are too long to be another person's.
constexpr size_t kLastFew = 3;
constexpr size_t kTellingBytes = 300;
constexpr size_t kLastReplies = 2;
constexpr size_t kOpeningBytes = 100;
constexpr int64_t kMostCandidates = 8;
// So many of the newest requests are looked for one by one, and older ones ever more sparsely.
constexpr size_t kTriedInTurn = 16;
constexpr int kSharedReplies = 8;

// No reply takes longer. The server that waited for it must have died.
constexpr absl::Duration kLongestWait = absl::Minutes(15);

class Chain {
 public:
  Chain(const std::string& named, const Fingerprinted& given)
      : messages_(given.messages), salt_(Fingerprint(named)), own_(given.fingerprints), whole_({salt_}) {
    for (const uint64_t own : own_) whole_.push_back(Mixed(own, whole_.back()));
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

  // For a client that changes other messages: the newest replies among the first `count`, which it leaves alone.
  // Replies that anyone might get count only with the opening words.
  int64_t RepliesLink(size_t count) const {
    uint64_t link = salt_ + 1;
    bool telling = false;
    for (size_t at = count, replies = 0; at-- > 0 && replies < kLastReplies;) {
      const v1::Message& message = messages_[at].entry.message();
      if (message.role() != v1::ROLE_ASSISTANT) continue;
      ++replies;
      link = Mixed(own_[at], link);
      telling |= !message.tool_calls().empty() || message.ByteSizeLong() >= kTellingBytes;
    }
    return static_cast<int64_t>(
        telling ? link : Fingerprint(TextOf(messages_.front().entry.message()).substr(0, kOpeningBytes), link));
  }

  // How many of the first messages are known to be that session's.
  size_t Agreed(const storage::Session& record) const {
    const auto count = static_cast<size_t>(record.agreed_messages());
    return count < whole_.size() && (whole_[count] ^ record.history_stamp()) == record.agreed_hash() ? count : 0;
  }

 private:
  static uint64_t Mixed(uint64_t value, uint64_t seed) { return Fingerprint(absl::AlphaNum(value).Piece(), seed); }

  const Messages messages_;
  const uint64_t salt_;
  const absl::Span<const uint64_t> own_;
  std::vector<uint64_t> whole_;
};

enum class Search : uint8_t { kExact, kByReplies };

// The sessions that have seen the longest of this history's earlier requests.
absl::StatusOr<std::vector<std::string>> Candidates(Transaction& txn, const UserKey& user, const Chain& chain,
                                                    Messages messages, Search search) {
  size_t passed = 0;
  size_t next = 0;
  for (size_t count = messages.size(); count > 0; --count) {
    const bool was_request = count == messages.size() || (IsReply(messages[count]) && !IsReply(messages[count - 1]));
    if (!was_request || passed++ < next) continue;
    next = passed + (passed / kTriedInTurn);
    for (const int64_t link : search == Search::kExact ? chain.Links(count) : std::vector{chain.RepliesLink(count)}) {
      ASSIGN_OR_RETURN(std::vector<std::string> sessions, ReadLinked(txn, user, link, kMostCandidates));
      if (!sessions.empty()) return sessions;
    }
  }
  return std::vector<std::string>();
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

// A sub-agent starts from a request of its parent's, whose reply has called it.
absl::StatusOr<bool> IsInUse(Transaction& txn, const Branch& branch, size_t given, absl::Time now) {
  const storage::Session& record = branch.row.record;
  if (now - absl::FromUnixMicros(record.updated()) > kLongestWait) return false;
  if (record.awaits_reply()) return true;
  if (std::cmp_less(branch.overlap.in_log + 1, record.last_sequence()) || branch.overlap.given == given) return false;
  ASSIGN_OR_RETURN(const StoredMessage last, ReadMessage(txn, branch.row.key, record.last_sequence()));
  return !last.entry.message().tool_calls().empty() && !last.entry.message().interrupted();
}

}  // namespace

std::string NewId(const std::string& stem) {
  return absl::StrCat(stem.empty() ? "proxy" : StemOf(stem), stem.empty() ? "-" : "~",
                      absl::Hex(RandomStamp(), absl::kZeroPad16));
}

absl::StatusOr<std::vector<SessionKey>> ReadBranches(Transaction& txn, const SessionKey& key) {
  static const LazyRE2 kBranch = {"[^~]*~[0-9a-f]{16}"};
  ASSIGN_OR_RETURN(
      std::vector<SessionKey> keys,
      ReadSessionsUnder(
          txn, {key, absl::StrCat(absl::StrContains(key.session, '~') ? key.session : StemOf(key.session), "~")}));
  std::erase_if(keys, [](const SessionKey& each) { return !RE2::FullMatch(each.session, *kBranch); });
  return keys;
}

absl::StatusOr<Branch> FindBranch(Transaction& txn, const UserKey& user, const std::string& named, Messages messages,
                                  absl::Time now) {
  const Fingerprinted given(messages);
  const Chain chain(named, given);
  Branch best;
  bool name_is_free = false;
  std::set<std::string> tried;
  for (const Search search : {Search::kExact, Search::kByReplies}) {
    if (best.overlap.given > 0 && !best.forks &&
        std::ranges::count_if(messages.subspan(best.overlap.given), IsReply) <= 1)
      break;
    ASSIGN_OR_RETURN(std::vector<std::string> candidates, Candidates(txn, user, chain, messages, search));
    if (!named.empty()) candidates.push_back(named);
    for (const std::string& id : candidates) {
      if (!tried.insert(id).second) continue;
      Branch branch;
      ASSIGN_OR_RETURN(branch.row, ReadSession(txn, {user, id}));
      name_is_free |= id == named && branch.row.record.last_sequence() == 0;
      if (branch.row.record.last_sequence() == 0) continue;
      ASSIGN_OR_RETURN(branch.overlap,
                       MatchLog(txn, branch.row.key, given, Differences::kFollow, chain.Agreed(branch.row.record)));
      branch.forks = std::cmp_less(branch.overlap.in_log, branch.row.record.last_sequence());
      const auto merit = [](const Branch& each) {
        return std::tuple(each.overlap.given, !each.forks, -std::ssize(each.overlap.revisions));
      };
      if (merit(branch) > merit(best)) best = std::move(branch);
    }
  }
  best.links = chain.Links(messages.size());
  best.links.push_back(chain.RepliesLink(messages.size()));
  if (best.overlap.given > 0) {
    RETURN_IF_ERROR(PreferTheEcho(txn, messages, best));
    ASSIGN_OR_RETURN(best.parallel, best.forks ? IsInUse(txn, best, messages.size(), now) : false);
    const bool shares_most = std::cmp_greater(2 * best.overlap.in_log, best.row.record.last_sequence());
    if (!best.forks || shares_most || best.row.key.session == named) return best;
    // Conversations that open with the same few words have nothing to do with each other. A longer opening is shared,
    // and the other conversation goes on.
    best.parallel = true;
    if (std::ranges::count_if(messages.first(best.overlap.given), IsReply) >= kSharedReplies) return best;
  }
  return Branch{.row = {.key = {user, name_is_free ? named : NewId(named)}}, .links = std::move(best.links)};
}

void NoteAgreement(const Branch& branch, absl::Span<const int64_t> sequences, storage::Session& record) {
  const bool as_stored = sequences.back() == std::ssize(sequences) && !record.has_revisions();
  record.set_agreed_messages(as_stored ? sequences.back() : 0);
  record.set_agreed_hash(static_cast<uint64_t>(branch.links.front()) ^ record.history_stamp());
}

absl::Status CheckUnchanged(Transaction& txn, const Branch& branch) {
  ASSIGN_OR_RETURN(const SessionRow now, ReadSession(txn, branch.row.key));
  return now.version == branch.row.version ? absl::OkStatus() : absl::AbortedError("the session changed");
}

absl::Status AdoptEcho(Transaction& txn, const Branch& branch) {
  RETURN_IF_ERROR(CheckUnchanged(txn, branch));
  return SetFingerprint(txn, branch.row.key, branch.row.record.last_sequence(), branch.echo.value_or(0));
}

}  // namespace contextd
