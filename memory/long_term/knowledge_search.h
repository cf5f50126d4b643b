#pragma once

#include "memory/long_term/audiences.h"
#include "memory/long_term/facts.h"
#include "memory/long_term/long_term.h"

namespace contextd {

struct KnowledgeQuery {
  Question question;
  Metadata filter;
  // The caller's.
  Audiences audiences;
  size_t limit = 0;
  // Nothing comes from a collection unless the question is on its subject.
  bool gated = false;
};

// The best chunks of the caller's tenant, with their text, best first. Each collection is searched in its mirror if it
// has one, and otherwise in memory. Those that have no documents are noted in `call`.
absl::StatusOr<std::vector<Recalled>> SearchKnowledge(CallContext& call, Store& store, LongTerm& long_term,
                                                      absl::Span<const std::string> collections,
                                                      const KnowledgeQuery& query);

// Whether a chunk still exists, and may be served to those audiences.
absl::StatusOr<bool> MayServe(Transaction& txn, const std::string& tenant, int64_t chunk, const Audiences& audiences);

}  // namespace contextd
