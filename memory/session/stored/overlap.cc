#include "memory/session/stored/overlap.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/status.h"
#include "memory/session/message.h"
#include "memory/session/typed.h"
#include "memory/store/tables/revisions.h"
#include "memory/store/tables/sessions.h"

namespace contextd {
namespace {

using Messages = absl::Span<const StoredMessage>;

// A note that a client puts inside a message is gone again within so many messages.
constexpr size_t kRecent = 8;
// A client that trims its history may keep so many messages that open it.
constexpr size_t kOpening = 4;
// Nobody cuts a shorter text to save room.
constexpr size_t kLongText = 400;

// Whether it says only that a result is gone: in brackets, or in the words that stand for another result too.
bool IsPlaceholder(const v1::Message& message, Messages all) {
  const std::string text(absl::StripAsciiWhitespace(TextOf(message)));
  const auto repeats = [&](const StoredMessage& row) {
    const v1::Message& other = row.entry.message();
    return &other != &message && other.role() == message.role() && other.parts_size() == 1 &&
           other.parts(0).text() == message.parts(0).text();
  };
  return text.empty() ||
         (text.size() <= kLongText && (absl::StrContains("[(<", text.front()) || std::ranges::any_of(all, repeats)));
}

// Whether `now` is that message made shorter by a program. Any other change starts a branch instead, since the record
// and the memories would go on quoting the old words.
bool IsShortened(const v1::Message& was, const v1::Message& now, bool recent, Messages all) {
  if (was.role() != now.role() || was.tool_call_id() != now.tool_call_id() ||
      !std::ranges::equal(was.tool_calls(), now.tool_calls(), {}, &v1::ToolCall::id, &v1::ToolCall::id))
    return false;
  if (was.redacted()) return true;
  const std::string before = TextOf(was);
  const std::string after = TextOf(now);
  if (was.role() == v1::ROLE_TOOL || IsFromHarness(was))
    return recent || before == after || 2 * now.ByteSizeLong() <= was.ByteSizeLong() || IsPlaceholder(now, all);
  const absl::string_view typed = absl::StripAsciiWhitespace(TypedPart(before, was));
  if (typed == absl::StripAsciiWhitespace(TypedPart(after, now))) return true;
  // A few words may stand for an attachment.
  if (now.ByteSizeLong() + kLongText < was.ByteSizeLong() && absl::StrContains(after, typed)) return true;
  if (recent && !after.empty() && absl::StrContains(before, after)) return true;
  const size_t common = std::ranges::mismatch(before, after).in1 - before.begin();
  return before.size() > kLongText && 2 * after.size() <= before.size() && common > 0 && 2 * common >= after.size();
}

class Matcher {
 public:
  Matcher(Transaction& txn, const SessionKey& key, const Fingerprinted& given, Differences differences)
      : txn_(txn),
        key_(key),
        messages_(given.messages),
        given_(given.fingerprints),
        follows_(differences == Differences::kFollow) {}

  absl::StatusOr<Overlap> Run(size_t agreed) {
    constexpr size_t kBeyondChance = 3;
    constexpr int kMostTried = 16;
    ASSIGN_OR_RETURN(stored_, ReadFingerprints(txn_, key_, static_cast<int64_t>(agreed) + 1));
    stored_.insert(stored_.begin(), given_.begin(), given_.begin() + agreed);
    if (follows_) {
      originals_ = stored_;
      RETURN_IF_ERROR(ReviseFingerprints(txn_, key_, stored_));
    }
    ASSIGN_OR_RETURN(Overlap best, From(0));
    if (messages_.empty() || best.in_log == stored_.size()) return best;
    const v1::Message& opening = messages_.front().entry.message();
    const uint64_t first = given_.front();
    int tried = 0;
    for (size_t start = stored_.size() - 1; start > 0 && tried < kMostTried; --start) {
      if (stored_[start] != first) continue;
      ++tried;
      ASSIGN_OR_RETURN(Overlap later, From(start));
      if (later.given > best.given && (later.in_log == stored_.size() || later.given >= kBeyondChance))
        best = std::move(later);
    }
    if (best.given > 0 || opening.role() == v1::ROLE_USER) return best;
    // It has kept nothing that the log has, but opens with the reply to the log's last message.
    ASSIGN_OR_RETURN(const StoredMessage oldest, Read(0));
    return oldest.entry.message().role() == v1::ROLE_USER ? Overlap{.in_log = stored_.size()} : best;
  }

 private:
  // From that position in the log on. The results of built-in tools need not be among the messages.
  absl::StatusOr<Overlap> From(size_t start) {
    found_ = {.in_log = start};
    Confirm();
    for (bool goes_on = true; goes_on && found_.in_log < stored_.size();) {
      const bool more = found_.given < messages_.size();
      const uint64_t fingerprint = more ? given_[found_.given] : kDropped;
      const bool dropped = follows_ && stored_[found_.in_log] == kDropped;
      if (more && Returns(fingerprint)) {
        ASSIGN_OR_RETURN(StoredMessage row, Read(found_.in_log));
        const int64_t sequence = row.entry.message().sequence();
        ASSIGN_OR_RETURN(const std::vector<Revision> was, ReadRevisions(txn_, key_, sequence, dropped ? sequence : 0));
        found_.revisions.push_back({.sequence = sequence,
                                    .restored = std::move(row.entry),
                                    .was_dropped = dropped,
                                    .was_retracted = std::ranges::any_of(was, &Revision::retracted)});
        Agree();
      } else if (dropped) {
        Pass();
      } else if (more && fingerprint == stored_[found_.in_log]) {
        Agree();
      } else {
        ASSIGN_OR_RETURN(goes_on, Reconcile(fingerprint));
      }
    }
    // The client has the reply to what it has changed, though the log does not yet.
    if (found_.in_log == stored_.size() && Given().role() == v1::ROLE_ASSISTANT) Confirm();
    found_.in_log = sure_.in_log;
    found_.sequences.resize(found_.given = sure_.given);
    found_.revisions.resize(sure_.revisions);
    return std::move(found_);
  }

  // Whether the client has the next message as it is stored, though it had changed or dropped it.
  bool Returns(uint64_t fingerprint) const {
    if (!follows_ || originals_[found_.in_log] != fingerprint) return false;
    const auto next = std::find_if(stored_.begin() + static_cast<ptrdiff_t>(found_.in_log), stored_.end(),
                                   [](uint64_t each) { return each != kDropped; });
    return next == stored_.end() || *next != fingerprint;
  }

  // Gets past a difference, if it can.
  absl::StatusOr<bool> Reconcile(uint64_t fingerprint) {
    const bool more = found_.given < messages_.size();
    ASSIGN_OR_RETURN(const StoredMessage row, Read(found_.in_log));
    const v1::Message& was = row.entry.message();
    // The fingerprint of a redacted message is its original's, and the caller may hold either.
    if (more && fingerprint == ContentFingerprint(was)) {
      Agree();
      return true;
    }
    if (row.entry.built_in()) {
      if (Given().role() == v1::ROLE_TOOL && Given().tool_call_id() == was.tool_call_id()) return false;
      Pass();
      return true;
    }
    if (!follows_ || !more) return false;
    const Messages rest = messages_.subspan(found_.given);
    if (found_.in_log + 1 == stored_.size() && IsReply(row)) {
      if (Gist({row}) == Gist(rest.first(std::ranges::find_if_not(rest, IsReply) - rest.begin()))) Confirm();
      return false;
    }
    const auto again = std::find(stored_.begin() + static_cast<ptrdiff_t>(found_.in_log), stored_.end(), fingerprint);
    if (again != stored_.end()) return found_.given > 0 ? DropUntil(again - stored_.begin()) : false;
    if (IsShortened(was, Given(), stored_.size() - found_.in_log <= kRecent, messages_)) {
      if (!was.redacted()) found_.revisions.push_back({was.sequence(), AsStored(was)});
      found_.sequences.push_back(static_cast<int64_t>(++found_.in_log));
      ++found_.given;
      return true;
    }
    const bool may_be_a_note = was.role() == v1::ROLE_USER || was.role() == v1::ROLE_SYSTEM;
    return may_be_a_note && found_.given > 0 ? DropUntil(found_.in_log + 1) : false;
  }

  // False if that would part a reply, or a call and its result.
  absl::StatusOr<bool> DropUntil(size_t end) {
    const auto first = static_cast<int64_t>(found_.in_log) + 1;
    const auto last = static_cast<int64_t>(end);
    bool replies = false;
    bool parts = false;
    RETURN_IF_ERROR(ReadEntries(txn_, key_, first, last + 1, [&](const storage::LogEntry& entry) {
      const int64_t at = entry.message().sequence();
      if (at == first || (at > last && replies)) parts |= entry.has_call() || entry.continues();
      replies |= at <= last && entry.message().role() == v1::ROLE_ASSISTANT;
    }));
    if (parts) return false;
    const size_t at = found_.in_log;
    const bool trimmed_before = at >= 2 && stored_[at - 1] == kDropped && stored_[at - 2] == kDropped;
    const bool trims = replies && (found_.given <= kOpening || trimmed_before);
    for (; found_.in_log < end; ++found_.in_log) {
      if (stored_[found_.in_log] != kDropped)
        found_.revisions.push_back({.sequence = static_cast<int64_t>(found_.in_log) + 1, .retracted = !trims});
    }
    return true;
  }

  const v1::Message& Given() const {
    return found_.given < messages_.size() ? messages_[found_.given].entry.message() : v1::Message::default_instance();
  }

  v1::Message AsStored(const v1::Message& was) const {
    v1::Message now = Given();
    now.set_sequence(was.sequence());
    now.set_author(was.author());
    *now.mutable_time() = was.time();
    return now;
  }

  absl::StatusOr<StoredMessage> Read(size_t at) const { return ReadMessage(txn_, key_, static_cast<int64_t>(at) + 1); }

  bool IsSure() const { return sure_.in_log == found_.in_log; }
  void Confirm() { sure_ = {found_.in_log, found_.given, found_.revisions.size()}; }

  void Pass() {
    const bool sure = IsSure();
    ++found_.in_log;
    if (sure) Confirm();
  }

  // Anyone may say the same words again, so after a difference only what the model made is proof.
  void Agree() {
    const bool sure = IsSure() || Given().role() == v1::ROLE_ASSISTANT || Given().role() == v1::ROLE_TOOL;
    found_.sequences.push_back(static_cast<int64_t>(++found_.in_log));
    ++found_.given;
    if (sure) Confirm();
  }

  Transaction& txn_;
  const SessionKey& key_;
  const Messages messages_;
  const absl::Span<const uint64_t> given_;
  const bool follows_;
  // The log's fingerprints, with its revisions and without.
  std::vector<uint64_t> stored_;
  std::vector<uint64_t> originals_;
  Overlap found_;
  // How much of that is not in doubt.
  struct {
    size_t in_log = 0;
    size_t given = 0;
    size_t revisions = 0;
  } sure_;
};

}  // namespace

Fingerprinted::Fingerprinted(Messages all) : messages(all) {
  fingerprints.reserve(all.size());
  for (const StoredMessage& row : all) fingerprints.push_back(ContentFingerprint(row.entry.message()));
}

absl::StatusOr<Overlap> MatchLog(Transaction& txn, const SessionKey& key, const Fingerprinted& given,
                                 Differences differences, size_t agreed) {
  return Matcher(txn, key, given, differences).Run(agreed);
}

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

}  // namespace contextd
