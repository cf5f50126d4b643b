#pragma once

#include <optional>

#include "contextd/storage/memory.pb.h"
#include "contextd/v1/memory.pb.h"
#include "memory/store/tables/users.h"

namespace contextd {

// Memories as callers manage them. Which of a key's memories is current is never stored, only worked out from their
// times, so no write can retire the wrong one and a deletion undoes a replacement.

// `given` has been checked. It comes after BeginUserWrite.
absl::StatusOr<v1::PutMemoryResponse> PutFact(Transaction& txn, const UserKey& key, const v1::Memory& given,
                                              absl::Time now);

// Stores those that say something new about their key. It comes after BeginUserWrite.
absl::Status PutExtractedFacts(Transaction& txn, const UserKey& key, std::vector<storage::Memory> facts,
                               absl::Time now);

// NOT_FOUND if it is unknown or has expired.
absl::StatusOr<storage::Memory> FindMemory(Transaction& txn, const UserKey& key, const std::string& name,
                                           absl::Time now);

// Nothing if it has gone, has expired or is superseded.
absl::StatusOr<std::optional<storage::Memory>> ReadIfCurrent(Transaction& txn, const UserKey& key, int64_t id,
                                                             absl::Time now);

// Stores `memory` in place of the one with its id, under a new id: indexes and frames never see one change.
absl::Status ReplaceMemory(Transaction& txn, const UserKey& key, storage::Memory& memory);

// For a time to live, where zero is for ever.
int64_t ExpiryAfter(const google::protobuf::Duration& ttl, absl::Time now);

// All but `superseded_by`.
v1::Memory Described(const storage::Memory& memory);
absl::StatusOr<v1::Memory> DescribeMemory(Transaction& txn, const UserKey& key, const storage::Memory& memory,
                                          absl::Time now);

using Metadata = google::protobuf::Map<std::string, std::string>;
bool HasAll(const Metadata& metadata, const Metadata& wanted);

// By every field but `include_superseded`.
bool Passes(const storage::Memory& memory, const v1::MemoryFilter& filter);

}  // namespace contextd
