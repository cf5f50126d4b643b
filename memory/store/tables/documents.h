#pragma once

#include <vector>

#include "contextd/v1/knowledge.pb.h"
#include "memory/keys.h"
#include "memory/store/store.h"

namespace contextd {

// Knowledge documents as they were given. Their chunks are rows of memories.h.

struct DocumentKey {
  std::string tenant;
  std::string collection;
  std::string id;
};

// 0 if there is no such document.
absl::StatusOr<int64_t> ReadDocumentFingerprint(Transaction& txn, const DocumentKey& key);
absl::Status WriteDocument(Transaction& txn, const DocumentKey& key, v1::KnowledgeDocument document,
                           int64_t fingerprint);
// These two are NOT_FOUND if there is no such document.
absl::StatusOr<v1::KnowledgeDocument> ReadDocument(Transaction& txn, const DocumentKey& key);
absl::Status DeleteDocumentRow(Transaction& txn, const DocumentKey& key);
// The first `limit` in order of name.
absl::StatusOr<std::vector<std::string>> ReadCollections(Transaction& txn, const std::string& tenant, size_t limit);
// Those of every tenant.
absl::StatusOr<std::vector<Scope>> ReadAllCollections(Transaction& txn);
absl::StatusOr<bool> HasDocuments(Transaction& txn, const Scope& collection);
// A list with commas. Empty if the collection is not restricted.
absl::StatusOr<std::string> ReadAudiences(Transaction& txn, const Scope& collection);
absl::Status WriteAudiences(Transaction& txn, const Scope& collection, absl::string_view audiences);
// The tenant's documents that sort after `after`, without their text.
absl::StatusOr<std::vector<v1::KnowledgeDocument>> ReadDocumentsAfter(Transaction& txn, const DocumentKey& after,
                                                                      int64_t limit);

}  // namespace contextd
