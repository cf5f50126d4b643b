#pragma once

#include <vector>

#include "contextd/storage/memory.pb.h"
#include "memory/keys.h"
#include "memory/store/store.h"

// A deletion, a correction or a withholding is a fact about the message that a memory was made from, and whatever is
// made from that message later obeys it. These come after BeginUserWrite.
namespace contextd {

// Deletes the memory, and the facts and summaries that may tell of it.
absl::Status RuleDeleted(Transaction& txn, const UserKey& key, const storage::Memory& memory);

// Call it before giving a memory another text.
absl::Status BeginCorrection(Transaction& txn, const UserKey& key, storage::Memory& memory);

// Call it before withholding one memory.
absl::Status WithholdDerived(Transaction& txn, const UserKey& key, const storage::Memory& memory);

// Notes how a memory now stands.
absl::Status RuleChanged(Transaction& txn, const UserKey& key, const storage::Memory& memory);

// For a branch that is taken up again, since its messages may have been ruled on in another.
absl::Status ApplyRulings(Transaction& txn, const SessionKey& key);

// Stores memories that were made from a session's messages, as the rulings have them. See SessionChanges::resent.
absl::Status InsertDerived(Transaction& txn, const UserKey& key, std::vector<storage::Memory> memories, bool resent);

}  // namespace contextd
