#pragma once

#include "contextd/v1/knowledge.pb.h"
#include "memory/background/worker.h"
#include "memory/long_term/long_term.h"
#include "retrieval/text/tokenizer.h"

namespace contextd {

// The calls that manage a tenant's knowledge. Thread-safe.
class Documents {
 public:
  Documents(Store& store, LongTerm& long_term, Worker& worker, TokenCounter counter)
      : store_(store), long_term_(long_term), worker_(worker), counter_(counter) {}

  absl::StatusOr<v1::PutDocumentResponse> Put(CallContext& call, const v1::PutDocumentRequest& request);
  absl::StatusOr<v1::GetDocumentResponse> Get(CallContext& call, const v1::GetDocumentRequest& request);
  absl::StatusOr<v1::ListDocumentsResponse> List(CallContext& call, const v1::ListDocumentsRequest& request);
  absl::StatusOr<v1::SearchKnowledgeResponse> Search(CallContext& call, const v1::SearchKnowledgeRequest& request);
  absl::StatusOr<v1::DeleteDocumentResponse> Delete(CallContext& call, const v1::DeleteDocumentRequest& request);
  absl::StatusOr<v1::PutCollectionResponse> PutCollection(CallContext& call, const v1::PutCollectionRequest& request);
  absl::StatusOr<v1::GetCollectionResponse> GetCollection(CallContext& call, const v1::GetCollectionRequest& request);

 private:
  Store& store_;
  LongTerm& long_term_;
  Worker& worker_;
  const TokenCounter counter_;
};

// What PutDocument would refuse.
absl::Status CheckDocument(const v1::KnowledgeDocument& document);

}  // namespace contextd
