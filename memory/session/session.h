#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "contextd/storage/memory.pb.h"
#include "memory/rows.h"
#include "memory/session/frame.h"
#include "memory/session/quotable.h"

namespace contextd {

// What the ids of a session and of all its branches start with. A branch's has more after a ~.
absl::string_view StemOf(absl::string_view session);
inline SessionKey StemKeyOf(const SessionKey& key) { return {key, std::string(StemOf(key.session))}; }

// A stored message that is not folded, as a call holds it.
struct WindowMessage {
  explicit WindowMessage(storage::LogEntry stored);

  const v1::Message& message() const { return entry->message(); }
  int64_t sequence() const { return message().sequence(); }

  std::shared_ptr<const storage::LogEntry> entry;
  // How the entry was last rendered, which is cached along with it.
  mutable std::shared_ptr<const void> memo;
  // Roughly the memory that it takes, with its memo.
  size_t bytes;
  // The log has it in another form. See Revision.
  bool revised = false;
};

std::vector<const storage::LogEntry*> EntriesOf(const std::vector<WindowMessage>& window);

// Whether a message is still sent as a message: it is not folded, or it is pinned or standing.
bool IsRaw(int64_t sequence, const storage::Window& window);

struct KeptCall;

// The part of a session that a request is built from.
struct History {
  // Never null.
  std::shared_ptr<const storage::Checkpoint> checkpoint = std::make_shared<storage::Checkpoint>();
  // Every message that is raw, in order.
  std::vector<WindowMessage> window;
  // How the checkpoint was last rendered.
  mutable std::shared_ptr<const void> memo;
  // What the next call is kept as a difference from, or null. ShortTerm::LoadLastCall brings it up to date.
  std::shared_ptr<const KeptCall> last_call;
};

// What has been done to a Session beyond its record, for ShortTerm::Commit to store.
struct SessionChanges {
  std::optional<int64_t> rewound_to;
  std::vector<StoredMessage> appended;
  // Those may have been stored before, here or in another session. Otherwise they are new, whatever their words.
  bool resent = false;
  // Of those that had been redacted, by their fingerprints.
  std::map<uint64_t, storage::Ruling> rulings;
  std::vector<Revision> revisions;
  std::vector<int64_t> links;
  std::string request_id;
  int64_t request_fingerprint = 0;
  bool folded = false;
  // A rewind has dropped the calls after this one.
  std::optional<int64_t> calls_through;
  std::optional<CallUsage> usage;
  std::optional<CallRow> call;
  // What that call's pieces refer to.
  std::vector<storage::SharedText> texts;
  // What the ledger is to add to its sums.
  std::vector<v1::Savings> booked;
  // None of it is to be stored.
  bool discard = false;
  std::vector<storage::Memory> memories;
  // What those are made through.
  CredentialFilter credentials;
  std::optional<AnswerRow> answer;
  int64_t most_answers = 0;
  std::vector<Job> new_jobs;
  std::vector<Job> spent_jobs;
};

// A change that goes beyond the frame.
struct SessionEdit {
  FrameEdit frame;
  // It replaces the checkpoint, and what it folds leaves the window.
  std::optional<storage::Checkpoint> checkpoint;
  std::vector<storage::Memory> memories;
  std::vector<Job> new_jobs;
  std::vector<Job> spent_jobs;
};

// One call's private copy of a session. Nothing done to it is stored, or seen by others, until it is committed.
struct Session : SessionRow {
  const storage::Frame& frame() const { return record.frame(); }

  // The frame and the checkpoint change only through these.
  void Apply(FrameEdit edit);
  void Apply(SessionEdit edit);

  // Whether that message of that session is one of this one's, which a branch shares with others.
  bool Has(const std::string& session, int64_t sequence) const;
  // Whether this call has rewound past that message, or it is on another branch. What was derived from it is still in
  // the store.
  bool HasRetracted(const std::string& session, int64_t sequence) const;

  // Empty unless ShortTerm::LoadHistory filled it.
  History history;
  // The summaries that no fold has taken yet. LoadHistory fills these too.
  std::vector<Job> summary_jobs;
  SessionChanges changes;
  // The record as it was read, to tell whether there is anything to commit.
  std::string stored_record;
  // The store's, when the session was read.
  int64_t lineage = 0;
  // Read for a new session alone, which has no version to show that what it recalled has been erased since.
  int64_t user_generation = 0;
  // It rises whenever a change would make a request hold other messages, so that a rendering can tell that it is stale.
  int64_t revision = 0;
};

}  // namespace contextd
