#pragma once

#include "contextd/v1/knowledge.pb.h"
#include "memory/background/worker.h"
#include "retrieval/text/tokenizer.h"

namespace contextd {

// The calls that manage a tenant's knowledge. Thread-safe.
class Documents {
 public:
  Documents(Store& store, Worker& worker, TokenCounter counter) : store_(store), worker_(worker), counter_(counter) {}

  absl::StatusOr<v1::PutDocumentResponse> Put(CallContext& call, const v1::PutDocumentRequest& request);
  absl::StatusOr<v1::GetDocumentResponse> Get(CallContext& call, const v1::GetDocumentRequest& request);
  absl::StatusOr<v1::ListDocumentsResponse> List(CallContext& call, const v1::ListDocumentsRequest& request);
  absl::StatusOr<v1::DeleteDocumentResponse> Delete(CallContext& call, const v1::DeleteDocumentRequest& request);

 private:
  Store& store_;
  Worker& worker_;
  const TokenCounter counter_;
};

// What PutDocument would refuse.
absl::Status CheckDocument(const v1::KnowledgeDocument& document);

}  // namespace contextd
