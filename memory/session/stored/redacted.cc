#include "memory/session/stored/redacted.h"

#include "base/status.h"
#include "memory/session/message.h"
#include "memory/store/tables/revisions.h"
#include "memory/store/tables/rulings.h"
#include "memory/store/tables/sessions.h"
#include "retrieval/text/terms.h"

namespace contextd {

void Blank(const std::string& replacement, v1::Message& message) {
  message.clear_parts();
  message.add_parts()->set_text(replacement);
  for (v1::ToolCall& call : *message.mutable_tool_calls()) {
    call.set_arguments_json("{}");
    call.clear_extra();
    call.clear_type();
  }
  message.clear_extra();
  message.set_redacted(true);
}

absl::Status RuleRedacted(Transaction& txn, const SessionKey& key, int64_t sequence, const std::string& replacement) {
  ASSIGN_OR_RETURN(const std::vector<uint64_t> originals, ReadFingerprints(txn, key));
  std::vector<uint64_t> revised = originals;
  RETURN_IF_ERROR(ReviseFingerprints(txn, key, revised));
  storage::Ruling ruling;
  ruling.mutable_redacted()->set_replacement(replacement);
  if (sequence > 1) ruling.mutable_redacted()->set_follows(originals[sequence - 2]);
  for (const uint64_t fingerprint : {originals[sequence - 1], revised[sequence - 1]}) {
    if (fingerprint != kDropped) RETURN_IF_ERROR(WriteRuling(txn, StemKeyOf(key), 0, fingerprint, ruling));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::optional<Turn>> WithoutRedacted(Transaction& txn, const Turn& turn, size_t first, size_t end,
                                                    Session& session) {
  ASSIGN_OR_RETURN(const Redactions redactions, ReadRedactions(txn, session.key));
  std::optional<Turn> changed;
  const auto fingerprint_at = [&](size_t at) { return ContentFingerprint(turn.messages[at].entry.message()); };
  for (size_t at = first; at < end && !redactions.empty(); ++at) {
    const v1::Message& message = turn.messages[at].entry.message();
    const uint64_t fingerprint = fingerprint_at(at);
    const auto rulings = redactions.equal_range(fingerprint);
    // "Yes" in one session is not "yes" in another, unless it answers the same question.
    const auto found = std::find_if(rulings.first, rulings.second, [&](const auto& each) {
      return each.second.stem == StemOf(session.key.session) || message.role() == v1::ROLE_TOOL ||
             !message.tool_calls().empty() || Terms(TextOf(message)).size() > 1 ||
             (at > 0 && each.second.ruling.redacted().follows() == fingerprint_at(at - 1));
    });
    if (found == rulings.second) continue;
    if (!changed) changed = turn;
    Blank(found->second.ruling.redacted().replacement(), *changed->messages[at].entry.mutable_message());
    changed->messages[at].fingerprint = fingerprint;
    session.changes.rulings[fingerprint] = found->second.ruling;
    session.record.set_has_redactions(true);
  }
  if (changed) {
    changed->add_original = [add = turn.add_original](size_t index, StoredMessage& copy) {
      if (!copy.entry.message().redacted()) add(index, copy);
    };
  }
  return changed;
}

}  // namespace contextd
