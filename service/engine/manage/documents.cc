#include "service/engine/manage/documents.h"

#include <google/protobuf/util/time_util.h>

#include "absl/strings/str_join.h"
#include "memory/long_term/knowledge.h"
#include "memory/long_term/knowledge_search.h"
#include "memory/long_term/mirrored.h"
#include "memory/session/message.h"
#include "memory/store/tables/answers.h"
#include "service/assembly/report.h"
#include "service/engine/checks.h"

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
  auto reply = PutKnowledge(call, store_, request, counter_);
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
  const KnowledgeQuery query{
      .question = {request.query()},
      .audiences = Audiences::OfCaller(call, request.audiences()),
      .limit = static_cast<size_t>(request.limit() == 0 ? kUsualPassages : std::min(request.limit(), kMostPassages))};
  ASSIGN_OR_RETURN(const std::vector<Recalled> chunks, SearchKnowledge(call, store_, long_term_, collections, query));
  RETURN_IF_ERROR(CheckIndexesLoaded(call));
  v1::SearchKnowledgeResponse reply;
  for (const std::string& name : call.missing_collections) *reply.add_warnings() = NoSuchCollection(name);
  for (const Recalled& chunk : chunks) {
    v1::KnowledgeDocument& passage = *reply.add_passages();
    passage.set_collection(chunk.memory->memory_namespace());
    passage.set_document_id(chunk.memory->source());
    passage.set_text(chunk.memory->text());
    passage.set_title(chunk.memory->title());
    passage.set_url(chunk.memory->url());
    *passage.mutable_metadata() = chunk.memory->metadata();
    if (chunk.memory->time() > 0)
      *passage.mutable_update_time() = google::protobuf::util::TimeUtil::MicrosecondsToTimestamp(chunk.memory->time());
    passage.set_coverage(chunk.coverage);
    if (chunk.similarity) passage.set_similarity(*chunk.similarity);
  }
  return reply;
}

absl::StatusOr<v1::DeleteDocumentResponse> Documents::Delete(CallContext& call,
                                                             const v1::DeleteDocumentRequest& request) {
  ASSIGN_OR_RETURN(const DocumentKey key, DocumentKeyOf(call.tenant(), request));
  RETURN_IF_ERROR(DeleteKnowledge(call, store_, key));
  return v1::DeleteDocumentResponse();
}

absl::StatusOr<v1::PutCollectionResponse> Documents::PutCollection(CallContext& call,
                                                                   const v1::PutCollectionRequest& request) {
  RETURN_IF_ERROR(CheckId(request.collection(), "collection"));
  for (const std::string& audience : request.audiences()) {
    RETURN_IF_ERROR(CheckId(audience, "audiences"));
    if (audience.find_first_not_of(", ") == std::string::npos) return Invalid("audiences: one has no name");
  }
  const std::string audiences = absl::StrJoin(request.audiences(), ",");
  RETURN_IF_ERROR(CheckSize(audiences.size(), kLongestLabel, "audiences"));
  const Scope collection = Scope::OfKnowledge(call.tenant(), request.collection());
  RETURN_IF_ERROR(store_.Write(call, [&](Transaction& txn) -> absl::Status {
    ASSIGN_OR_RETURN(const std::string before, ReadAudiences(txn, collection));
    // A cached answer may have drawn on it.
    if (before != audiences) RETURN_IF_ERROR(DeleteAnswers(txn, collection, "").status());
    return WriteAudiences(txn, collection, audiences);
  }));
  return v1::PutCollectionResponse();
}

absl::StatusOr<v1::GetCollectionResponse> Documents::GetCollection(CallContext& call,
                                                                   const v1::GetCollectionRequest& request) {
  RETURN_IF_ERROR(CheckId(request.collection(), "collection"));
  const Scope collection = Scope::OfKnowledge(call.tenant(), request.collection());
  const Embedder* embedder = long_term_.embedder();
  return store_.Fetch(call, [&](Transaction& txn) -> absl::StatusOr<v1::GetCollectionResponse> {
    ASSIGN_OR_RETURN(const bool exists, HasDocuments(txn, collection));
    ASSIGN_OR_RETURN(const std::string list, ReadAudiences(txn, collection));
    if (!exists && list.empty()) return absl::NotFoundError(NoSuchCollection(request.collection()).message());
    v1::GetCollectionResponse reply;
    const Audiences audiences(list);
    if (!list.empty()) reply.mutable_audiences()->Assign(audiences.names().begin(), audiences.names().end());
    ASSIGN_OR_RETURN(const int64_t waiting,
                     embedder != nullptr ? CountUnembedded(txn, collection, embedder->identity()) : 0);
    reply.set_unembedded_chunks(waiting);
    ASSIGN_OR_RETURN(const auto mirror, ReadyMirror(txn, collection, IdentityOf(embedder)));
    reply.set_in_database(mirror.has_value());
    return reply;
  });
}

}  // namespace contextd
