#pragma once

#include "memory/store/tables/documents.h"
#include "retrieval/text/tokenizer.h"

namespace contextd {

// A tenant's knowledge. A document's chunks are memories in Scope::OfKnowledge, so they are embedded, indexed and
// searched as any others are.

// Replaces the document and its chunks together, unless it is unchanged. The request has been checked.
absl::StatusOr<v1::PutDocumentResponse> PutKnowledge(const CallContext& call, Store& store,
                                                     const v1::PutDocumentRequest& request,
                                                     const TokenCounter& counter);

absl::Status DeleteKnowledge(const CallContext& call, Store& store, const DocumentKey& key);

}  // namespace contextd
