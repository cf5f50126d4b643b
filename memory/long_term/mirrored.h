#pragma once

#include "memory/long_term/audiences.h"
#include "memory/long_term/facts.h"
#include "memory/store/tables/mirrors.h"
#include "retrieval/index/fusion.h"

// What a collection's mirror holds, and how it is searched.
namespace contextd {

// What a mirror must have been made by to be of use. Empty without pgvector.
absl::StatusOr<std::string> MirrorOrigin(Transaction& txn, const Scope& collection, absl::string_view embedder);

// Null unless it is ready, and of use with that embedder.
absl::StatusOr<std::optional<Mirror>> ReadyMirror(Transaction& txn, const Scope& collection,
                                                  absl::string_view embedder);

MirroredChunk Mirrored(const storage::Memory& chunk, Vector vector);

// Hits scored by BM25, in no order. It sees the newest few changes that the mirror lacks. It goes by hashes, so the
// caller checks the filter and the audiences again.
absl::StatusOr<std::vector<Hit>> SearchMirrored(Transaction& txn, Mirror mirror, absl::string_view embedder,
                                                Query query, const Metadata& filter, const Audiences& audiences);

}  // namespace contextd
