#include "service/engine/manage/documents.h"

#include "memory/long_term/knowledge.h"
#include "memory/session/message.h"
#include "service/engine/checks.h"
#include "service/engine/choose/recall.h"

namespace contextd {
namespace {

template <typename Request>
absl::StatusOr<DocumentKey> DocumentKeyOf(const std::string& tenant, const Request& request) {
  RETURN_IF_ERROR(CheckId(request.collection(), "collection"));
  RETURN_IF_ERROR(CheckId(request.document_id(), "document_id"));
  return DocumentKey{tenant, request.collection(), request.document_id()};
}

}  // namespace

absl::Status CheckDocument(const v1::KnowledgeDocument& document) {
  RETURN_IF_ERROR(CheckId(document.collection(), "document.collection"));
  RETURN_IF_ERROR(CheckId(document.document_id(), "document.document_id"));
  if (IsBlank(document.text())) return Invalid("document.text: is required");
  RETURN_IF_ERROR(CheckSize(document.text().size(), kPageBytes, "document.text"));
  RETURN_IF_ERROR(CheckSize(document.title().size(), kLongestLabel, "document.title"));
  RETURN_IF_ERROR(CheckSize(document.url().size(), kLongestLabel, "document.url"));
  return CheckMetadata(document.metadata(), "document.metadata");
}

absl::StatusOr<v1::PutDocumentResponse> Documents::Put(CallContext& call, const v1::PutDocumentRequest& request) {
  RETURN_IF_ERROR(CheckDocument(request.document()));
  auto reply = PutKnowledge(call, store_, request.document(), counter_);
  worker_.Wake();
  return reply;
}

absl::StatusOr<v1::GetDocumentResponse> Documents::Get(CallContext& call, const v1::GetDocumentRequest& request) {
  ASSIGN_OR_RETURN(const DocumentKey key, DocumentKeyOf(call.tenant(), request));
  v1::GetDocumentResponse reply;
  ASSIGN_OR_RETURN(*reply.mutable_document(),
                   store_.Fetch(call, [&](Transaction& txn) { return ReadDocument(txn, key); }));
  return reply;
}

absl::StatusOr<v1::ListDocumentsResponse> Documents::List(CallContext& call, const v1::ListDocumentsRequest& request) {
  const std::string& collection = request.collection();
  RETURN_IF_ERROR(CheckOptionalId(collection, "collection"));
  ASSIGN_OR_RETURN(const Page page, ReadPage(request.page_size(), request.page_token(), 2));
  const DocumentKey after{call.tenant(), collection.empty() ? page.after[0] : collection, page.after[1]};
  ASSIGN_OR_RETURN(const std::vector<v1::KnowledgeDocument> documents,
                   store_.Fetch(call, [&](Transaction& txn) { return ReadDocumentsAfter(txn, after, page.size + 1); }));
  v1::ListDocumentsResponse reply;
  size_t bytes = 0;
  for (const v1::KnowledgeDocument& document : documents) {
    if (!collection.empty() && document.collection() != collection) break;
    if (reply.documents_size() == page.size || bytes > kPageBytes) {
      const v1::KnowledgeDocument& last = *reply.documents().rbegin();
      reply.set_next_page_token(PageToken({last.collection(), last.document_id()}));
      break;
    }
    bytes += document.ByteSizeLong();
    *reply.add_documents() = document;
  }
  return reply;
}

absl::StatusOr<v1::SearchKnowledgeResponse> Documents::Search(CallContext& call,
                                                              const v1::SearchKnowledgeRequest& request) {
  constexpr size_t kMostCollections = 16;
  constexpr int kUsualPassages = 5;
  constexpr int kMostPassages = 100;
  RETURN_IF_ERROR(CheckOptionalId(request.collection(), "collection"));
  if (IsBlank(request.query())) return Invalid("query: is required");
  RETURN_IF_ERROR(CheckSize(request.query().size(), kLongestLabel, "query"));
  if (request.limit() < 0) return Invalid("limit: must not be negative");
  std::vector<std::string> collections = {request.collection()};
  if (request.collection().empty()) {
    ASSIGN_OR_RETURN(collections, store_.Fetch(call, [&](Transaction& txn) {
      return ReadCollections(txn, call.tenant(), kMostCollections);
    }));
  }
  std::vector<Recalled> chunks;
  MemoryQuery query{.question = {request.query()}, .now = absl::Now()};
  for (const std::string& collection : collections) {
    ASSIGN_OR_RETURN(const std::vector<Recalled> found,
                     long_term_.Search(call, Scope::OfKnowledge(call.tenant(), collection), query));
    AddWeighed(found, chunks);
  }
  KeepBest(chunks, request.limit() == 0 ? kUsualPassages : std::min(request.limit(), kMostPassages));
  RETURN_IF_ERROR(CheckIndexesLoaded(call));
  RETURN_IF_ERROR(long_term_.ReadChunks(call, call.tenant(), chunks));
  v1::SearchKnowledgeResponse reply;
  for (const Recalled& chunk : chunks) {
    v1::KnowledgeDocument& passage = *reply.add_passages();
    passage.set_collection(chunk.memory->memory_namespace());
    passage.set_document_id(chunk.memory->source());
    passage.set_text(chunk.memory->text());
    passage.set_title(chunk.memory->title());
    passage.set_url(chunk.memory->url());
    *passage.mutable_metadata() = chunk.memory->metadata();
  }
  return reply;
}

absl::StatusOr<v1::DeleteDocumentResponse> Documents::Delete(CallContext& call,
                                                             const v1::DeleteDocumentRequest& request) {
  ASSIGN_OR_RETURN(const DocumentKey key, DocumentKeyOf(call.tenant(), request));
  RETURN_IF_ERROR(DeleteKnowledge(call, store_, key));
  return v1::DeleteDocumentResponse();
}

}  // namespace contextd
