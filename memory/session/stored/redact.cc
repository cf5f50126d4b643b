#include "memory/session/stored/redact.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/erase_if.h"
#include "base/fingerprint.h"
#include "base/json.h"
#include "memory/calls/scrubber.h"
#include "memory/session/message.h"
#include "memory/session/quoted_from.h"
#include "memory/session/stored/branches.h"
#include "memory/session/stored/redacted.h"
#include "memory/session/turn.h"
#include "memory/store/tables/answers.h"
#include "memory/store/tables/calls.h"
#include "memory/store/tables/erasure.h"
#include "memory/store/tables/jobs.h"
#include "memory/store/tables/memories.h"
#include "memory/store/tables/revisions.h"
#include "memory/store/tables/rulings.h"
#include "memory/store/tables/sessions.h"
#include "memory/summary/excerpts.h"
#include "memory/summary/record.h"
#include "memory/summary/transcript.h"

namespace contextd {
namespace {

constexpr int kAttempts = 16;
constexpr int64_t kPage = 64;

// What is to change in one session.
struct Target {
  SessionRow row;
  std::set<int64_t> messages;
  // The texts of the notes that quote the message.
  std::set<std::string> handed_over;
  std::vector<CallRow> calls;
};

using Plan = std::vector<Target>;

// The message, and the results of built-in tools that were asked for it, or that found it, and so on for those.
absl::StatusOr<std::set<int64_t>> WithCopies(Transaction& txn, const SessionRow& row, int64_t sequence) {
  std::set<int64_t> found = {sequence};
  std::set<std::pair<int64_t, int>> asking;
  const auto read = [&](const storage::LogEntry& entry) {
    const v1::Message& message = entry.message();
    for (int index = 0; index < message.tool_calls_size(); ++index) {
      const Json arguments = Json::Parse(message.tool_calls(index).arguments_json()).value_or(Json{});
      if (int64_t asked = 0; absl::SimpleAtoi(arguments["message"].text, &asked) && found.contains(asked))
        asking.emplace(message.sequence(), index);
    }
    if (!entry.built_in() || !entry.has_call()) return;
    const std::string text = TextOf(message);
    const auto is_named = [&](int64_t each) {
      return absl::StrContains(text, absl::StrCat("[message ", each, ",")) ||
             absl::StrContains(text, absl::StrCat("[message ", each, "]"));
    };
    if (asking.contains({entry.call().sequence(), entry.call().index()}) || std::ranges::any_of(found, is_named))
      found.insert(message.sequence());
  };
  for (int64_t first = sequence + 1; first <= row.record.last_sequence(); first += kPage)
    RETURN_IF_ERROR(ReadEntries(txn, row.key, first, first + kPage - 1, read));
  return found;
}

// A handoff is a session's first checkpoint. A summary that was written later may repeat it.
absl::StatusOr<std::set<std::string>> HandedOver(Transaction& txn, const SessionKey& key, const QuotedFrom& original) {
  std::set<std::string> texts;
  for (const int64_t at : {int64_t{0}, kNewest}) {
    ASSIGN_OR_RETURN(storage::Checkpoint checkpoint, ReadCheckpoint(txn, key, at));
    if (at == 0 && checkpoint.digest().summaries().empty()) break;
    EraseNotes(
        [&](const storage::Note& note) { return original.IsQuotedIn(note.text()) && texts.insert(note.text()).second; },
        *checkpoint.mutable_digest());
  }
  return texts;
}

// Visits the session's checkpoints that may quote what is redacted, as they stand and as they are to be.
absl::Status ForEachScrubbed(
    Transaction& txn, const Target& target,
    absl::FunctionRef<absl::Status(const storage::Checkpoint&, const storage::Checkpoint&)> visit) {
  const int64_t first = target.handed_over.empty() ? *target.messages.begin() : 0;
  for (int64_t before = kNewest; before >= first;) {
    ASSIGN_OR_RETURN(const storage::Checkpoint checkpoint, ReadCheckpoint(txn, target.row.key, before));
    if (checkpoint.sequence() < first) break;
    storage::Checkpoint scrubbed = checkpoint;
    for (const int64_t sequence : target.messages) ForgetMessage(sequence, *scrubbed.mutable_digest());
    EraseNotes([&](const storage::Note& note) { return target.handed_over.contains(note.text()); },
               *scrubbed.mutable_digest());
    RETURN_IF_ERROR(visit(checkpoint, scrubbed));
    before = checkpoint.sequence() - 1;
  }
  return absl::OkStatus();
}

absl::flat_hash_set<std::string> ShownLines(const storage::Checkpoint& checkpoint) {
  return absl::StrSplit(
      absl::StrCat(ExcerptsBlock(checkpoint.digest()), "\n", DigestBlock(checkpoint.digest(), checkpoint.window())),
      '\n');
}

absl::StatusOr<std::vector<CallRow>> ScrubbedCalls(const CallContext& call, Transaction& txn, const Target& target,
                                                   const storage::LogEntry& original, const std::string& replacement) {
  if (target.row.record.last_call() == 0) return std::vector<CallRow>();
  CallScrubber scrubber(replacement);
  if (!target.handed_over.empty()) scrubber.AddForeign(original);
  for (const int64_t sequence : target.messages) {
    ASSIGN_OR_RETURN(const StoredMessage row, ReadMessage(txn, target.row.key, sequence));
    scrubber.AddOwn(row.entry);
  }
  // A model's summary may tell of a message in other words.
  RETURN_IF_ERROR(ForEachScrubbed(txn, target, [&](const auto& checkpoint, const auto& scrubbed) {
    const absl::flat_hash_set<std::string> staying = ShownLines(scrubbed);
    for (const std::string& line : ShownLines(checkpoint)) {
      if (!staying.contains(line)) scrubber.AddLine(line);
    }
    return call.Check();
  }));
  return scrubber.Scrub(call, txn, target.row.key);
}

// It reads each of the user's sessions, so it is done before any lock is taken.
absl::StatusOr<Plan> FindCopies(const CallContext& call, Transaction& txn, const SessionKey& key,
                                const Redaction& redaction) {
  const int64_t sequence = redaction.sequence;
  ASSIGN_OR_RETURN(const SessionRow source, ReadExistingSession(txn, key));
  ASSIGN_OR_RETURN(const StoredMessage message, ReadMessage(txn, key, sequence));
  const QuotedFrom original(message.entry);
  Plan plan;
  for (SessionKey after{key, ""};;) {
    ASSIGN_OR_RETURN(std::vector<SessionRow> rows, FindSessionsAfter(txn, {.user = key.user}, after, kPage));
    if (rows.empty()) return plan;
    after = rows.back().key;
    for (SessionRow& row : rows) {
      const bool is_source = row.key.session == key.session;
      if (!is_source && row.record.updated() < source.record.created()) continue;
      Target target{std::move(row)};
      const SessionKey& other = target.row.key;
      if (StemOf(other.session) == StemOf(key.session) && target.row.record.last_sequence() >= sequence) {
        ASSIGN_OR_RETURN(const StoredMessage same, ReadMessage(txn, other, sequence));
        if (ContentFingerprint(same.entry.message()) == ContentFingerprint(message.entry.message())) {
          ASSIGN_OR_RETURN(target.messages, WithCopies(txn, target.row, sequence));
        }
      }
      if (!is_source && target.row.record.created() >= source.record.created()) {
        ASSIGN_OR_RETURN(target.handed_over, HandedOver(txn, other, original));
      }
      if (target.messages.empty() && target.handed_over.empty()) continue;
      ASSIGN_OR_RETURN(target.calls, ScrubbedCalls(call, txn, target, message.entry, redaction.replacement));
      plan.push_back(std::move(target));
    }
  }
}

absl::Status Replace(Transaction& txn, int64_t sequence, const Redaction& redaction, Session& session) {
  const SessionKey& key = session.key;
  ASSIGN_OR_RETURN(StoredMessage target, ReadMessage(txn, key, sequence));
  v1::Message& message = *target.entry.mutable_message();
  Blank(redaction.replacement, message);
  const int tokens = LoggedTokens(message, redaction.counter);
  session.record.set_log_tokens(session.record.log_tokens() - target.entry.tokens() + tokens);
  session.record.set_has_redactions(true);
  target.entry.set_tokens(tokens);
  target.entry.clear_original_format();
  RETURN_IF_ERROR(ReplaceMessage(txn, key, target.entry));
  RETURN_IF_ERROR(RuleRedacted(txn, key, sequence, redaction.replacement));
  RETURN_IF_ERROR(DeleteRevisedText(txn, key, sequence));
  RETURN_IF_ERROR(RestartJobsOf(txn, key, sequence));
  RETURN_IF_ERROR(DeleteMemoriesOf(txn, key, sequence));
  RETURN_IF_ERROR(RedactRulings(txn, StemKeyOf(key), sequence));
  return DeleteAnswersAfter(txn, key, sequence - 1);
}

absl::Status Apply(Transaction& txn, const Plan& plan, const Redaction& redaction) {
  for (const Target& target : plan) {
    Session session{target.row};
    for (const int64_t sequence : target.messages) RETURN_IF_ERROR(Replace(txn, sequence, redaction, session));
    RETURN_IF_ERROR(ForEachScrubbed(txn, target, [&](const auto& /*checkpoint*/, const auto& scrubbed) {
      return WriteCheckpoint(txn, session.key, scrubbed);
    }));
    for (const CallRow& row : target.calls) RETURN_IF_ERROR(WriteCall(txn, session.key, row));
    session.record.set_history_stamp(RandomStamp());
    session.Apply(FrameEdit{.causes = {v1::EPOCH_CAUSE_REDACTION}, .drops_own_summary = true, .drops_cacheable = true});
    ASSIGN_OR_RETURN(const bool written, WriteSession(txn, session));
    if (!written) return absl::AbortedError("other writers keep changing the session; try again");
  }
  return OwePurge(txn);
}

}  // namespace

absl::StatusOr<std::vector<SessionKey>> RedactEverywhere(const CallContext& call, Store& store, const SessionKey& key,
                                                         const Redaction& redaction) {
  for (int attempt = 1;; ++attempt) {
    std::vector<SessionKey> branches;
    ASSIGN_OR_RETURN(const Plan plan, store.Fetch(call, [&](Transaction& txn) -> absl::StatusOr<Plan> {
      ASSIGN_OR_RETURN(branches, ReadBranches(txn, StemKeyOf(key)));
      return FindCopies(call, txn, key, redaction);
    }));
    const absl::Status status = WriteAsUser(call, store, key, [&](Transaction& txn, const UserRow&) -> absl::Status {
      ASSIGN_OR_RETURN(const std::vector<SessionKey> now, ReadBranches(txn, StemKeyOf(key)));
      if (now.size() > branches.size())
        return absl::AbortedError("other writers keep branching the session; try again");
      return Apply(txn, plan, redaction);
    });
    if (absl::IsAborted(status) && attempt < kAttempts) continue;
    RETURN_IF_ERROR(status);
    std::vector<SessionKey> changed(plan.size());
    std::ranges::transform(plan, changed.begin(), [](const Target& target) { return target.row.key; });
    return changed;
  }
}

}  // namespace contextd
