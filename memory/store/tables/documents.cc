#include "memory/store/tables/documents.h"

#include "memory/store/tables/sql.h"

namespace contextd {
namespace {

#define OF_DOCUMENT OF_COLLECTION " AND document_id = $3"

absl::Status Missing(const DocumentKey& key) {
  return absl::NotFoundError(absl::StrCat("collection \"", key.collection, "\" has no document \"", key.id, "\""));
}

}  // namespace

absl::StatusOr<int64_t> ReadDocumentFingerprint(Transaction& txn, const DocumentKey& key) {
  return txn.Number("SELECT fingerprint FROM documents" OF_DOCUMENT, {key.tenant, key.collection, key.id});
}

absl::Status WriteDocument(Transaction& txn, const DocumentKey& key, v1::KnowledgeDocument document,
                           int64_t fingerprint) {
  const std::string content = std::exchange(*document.mutable_text(), "");
  return txn.Run(
      "INSERT INTO documents VALUES ($1, $2, $3, $4, $5, $6) "
      "ON CONFLICT (tenant, collection, document_id) DO UPDATE SET fingerprint = $4, body = $5, content = $6",
      {key.tenant, key.collection, key.id, fingerprint, Blob{document.SerializeAsString()}, Blob{content}});
}

absl::StatusOr<v1::KnowledgeDocument> ReadDocument(Transaction& txn, const DocumentKey& key) {
  v1::KnowledgeDocument document;
  RETURN_IF_ERROR(txn.Query("SELECT body, content FROM documents" OF_DOCUMENT, {key.tenant, key.collection, key.id},
                            [&](const Row& row) {
                              RETURN_IF_ERROR(row.Parse(0, document));
                              document.set_text(row.Text(1));
                              return absl::OkStatus();
                            }));
  if (document.document_id().empty()) return Missing(key);
  return document;
}

absl::StatusOr<std::vector<std::string>> ReadCollections(Transaction& txn, const std::string& tenant, size_t limit) {
  std::vector<std::string> names;
  for (size_t before = 1; names.size() < limit && std::exchange(before, names.size()) != names.size();) {
    const std::string last = names.empty() ? "" : names.back();
    RETURN_IF_ERROR(
        txn.Query("SELECT collection FROM documents WHERE tenant = $1 AND collection > $2 ORDER BY collection LIMIT 1",
                  {tenant, last}, [&](const Row& row) {
                    names.push_back(row.Text(0));
                    return absl::OkStatus();
                  }));
  }
  return names;
}

absl::StatusOr<std::vector<Scope>> ReadAllCollections(Transaction& txn) {
  std::vector<Scope> found;
  for (size_t before = 1; std::exchange(before, found.size()) != found.size();) {
    const Scope last = found.empty() ? Scope() : found.back();
    RETURN_IF_ERROR(
        txn.Query("SELECT tenant, collection FROM documents WHERE (tenant, collection) > ($1, $2) ORDER BY tenant, "
                  "collection LIMIT 1",
                  {last.tenant, last.memory_namespace}, [&](const Row& row) {
                    found.push_back(Scope::OfKnowledge(row.Text(0), row.Text(1)));
                    return absl::OkStatus();
                  }));
  }
  return found;
}

absl::StatusOr<bool> HasDocuments(Transaction& txn, const Scope& collection) {
  ASSIGN_OR_RETURN(const int64_t any, txn.Number("SELECT 1 FROM documents" OF_COLLECTION " LIMIT 1",
                                                 {collection.tenant, collection.memory_namespace}));
  return any != 0;
}

absl::StatusOr<std::string> ReadAudiences(Transaction& txn, const Scope& collection) {
  std::string audiences;
  RETURN_IF_ERROR(txn.Query("SELECT audiences FROM collections" OF_COLLECTION,
                            {collection.tenant, collection.memory_namespace}, [&](const Row& row) {
                              audiences = row.Text(0);
                              return absl::OkStatus();
                            }));
  return audiences;
}

absl::Status WriteAudiences(Transaction& txn, const Scope& collection, absl::string_view audiences) {
  if (audiences.empty())
    return txn.Run("DELETE FROM collections" OF_COLLECTION, {collection.tenant, collection.memory_namespace});
  return txn.Run(
      "INSERT INTO collections VALUES ($1, $2, $3) ON CONFLICT (tenant, collection) DO UPDATE SET audiences = $3",
      {collection.tenant, collection.memory_namespace, audiences});
}

absl::Status DeleteDocumentRow(Transaction& txn, const DocumentKey& key) {
  ASSIGN_OR_RETURN(const int64_t deleted, txn.Number("DELETE FROM documents" OF_DOCUMENT " RETURNING 1",
                                                     {key.tenant, key.collection, key.id}));
  return deleted == 0 ? Missing(key) : absl::OkStatus();
}

absl::StatusOr<std::vector<v1::KnowledgeDocument>> ReadDocumentsAfter(Transaction& txn, const DocumentKey& after,
                                                                      int64_t limit) {
  std::vector<v1::KnowledgeDocument> documents;
  RETURN_IF_ERROR(
      txn.Query("SELECT body FROM documents WHERE tenant = $1 AND (collection, document_id) > ($2, $3) "
                "ORDER BY collection, document_id LIMIT $4",
                {after.tenant, after.collection, after.id, limit},
                [&](const Row& row) { return row.Parse(0, documents.emplace_back()); }));
  return documents;
}

}  // namespace contextd
