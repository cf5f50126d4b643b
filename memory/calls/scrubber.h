#pragma once

#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "base/json.h"
#include "memory/rows.h"
#include "memory/session/quoted_from.h"
#include "memory/store/store.h"

namespace contextd {

// Takes redacted messages out of one session's past calls. In doubt it takes out more: a line that only reads like a
// quotation goes too.
class CallScrubber {
 public:
  explicit CallScrubber(std::string replacement) : replacement_(std::move(replacement)) {}

  // A message of this session, as it was before its redaction.
  void AddOwn(const storage::LogEntry& entry);
  // One that a handoff may quote.
  void AddForeign(const storage::LogEntry& entry);
  // A line of the record that was made from one of them, whatever it says.
  void AddLine(absl::string_view line) { verdicts_[line] = true; }

  // The rows that change, as they should then be.
  absl::StatusOr<std::vector<CallRow>> Scrub(const CallContext& call, Transaction& txn, const SessionKey& key);

 private:
  // Each returns whether it changed anything.
  bool Scrub(storage::Piece& piece);
  bool Scrub(Json& json, bool in_content);
  bool ScrubLines(std::string& text);

  bool IsOwnText(absl::string_view text) const;
  bool IsOwnObject(const Json& json) const;
  bool Quotes(absl::string_view line);

  const std::string replacement_;
  std::set<int64_t> sequences_;
  bool has_foreign_ = false;
  std::vector<QuotedFrom> originals_;
  // The fingerprints of their texts. A hole names one message, though several may share its text.
  absl::flat_hash_set<uint64_t> texts_;
  absl::flat_hash_map<std::string, bool> verdicts_;
  // Of the piece in hand: what stands for a hole while it is parsed, and the fingerprints of its changed forms.
  std::string hole_mark_;
  absl::flat_hash_set<uint64_t> changed_forms_;
};

}  // namespace contextd
