#include "memory/long_term/knowledge.h"

#include "base/fingerprint.h"
#include "memory/background/give_way.h"
#include "memory/store/tables/memories.h"
#include "retrieval/text/outline.h"

namespace contextd {
namespace {

constexpr int kLeastChunkTokens = 300;
constexpr int kMostChunkTokens = 500;

std::vector<storage::Memory> ChunksOf(const v1::KnowledgeDocument& document, const TokenCounter& counter) {
  std::vector<storage::Memory> chunks;
  for (std::string& text : ChunksInContext(document.text(), kLeastChunkTokens, kMostChunkTokens, counter)) {
    storage::Memory& chunk = chunks.emplace_back();
    chunk.set_kind(storage::MEMORY_KIND_CHUNK);
    chunk.set_memory_namespace(document.collection());
    chunk.set_source(document.document_id());
    chunk.set_sequence(std::ssize(chunks));
    chunk.set_text(std::move(text));
    chunk.set_title(document.title());
    chunk.set_url(document.url());
    *chunk.mutable_metadata() = document.metadata();
  }
  return chunks;
}

}  // namespace

absl::StatusOr<v1::PutDocumentResponse> PutKnowledge(const CallContext& call, Store& store,
                                                     v1::KnowledgeDocument document, const TokenCounter& counter) {
  const DocumentKey key{call.tenant(), document.collection(), document.document_id()};
  const Scope scope = Scope::OfKnowledge(key.tenant, key.collection);
  std::vector<storage::Memory> chunks = GivingWay([&] { return ChunksOf(document, counter); });
  document.set_chunks(static_cast<int>(chunks.size()));
  // It covers the chunks, so that a document that an older release cut otherwise is written again.
  uint64_t content = Fingerprint(document);
  for (const storage::Memory& chunk : chunks) content = Fingerprint(chunk.text(), content);
  const auto fingerprint = static_cast<int64_t>(content | 1);
  size_t bytes = document.ByteSizeLong();
  for (const storage::Memory& chunk : chunks) bytes += chunk.ByteSizeLong();
  return store.Change(call, [&](Transaction& txn) -> absl::StatusOr<v1::PutDocumentResponse> {
    ASSIGN_OR_RETURN(const int64_t held, ReadDocumentFingerprint(txn, key));
    v1::PutDocumentResponse reply;
    reply.set_chunks(document.chunks());
    reply.set_unchanged(held == fingerprint);
    if (reply.unchanged()) return reply;
    RETURN_IF_ERROR(call.Charge(bytes));
    RETURN_IF_ERROR(BeginUserWrite(txn, scope).status());
    RETURN_IF_ERROR(DeleteChunks(txn, scope, key.id));
    RETURN_IF_ERROR(InsertMemories(txn, scope, absl::MakeSpan(chunks)));
    RETURN_IF_ERROR(WriteDocument(txn, key, std::move(document), fingerprint));
    return reply;
  });
}

absl::Status DeleteKnowledge(const CallContext& call, Store& store, const DocumentKey& key) {
  const Scope scope = Scope::OfKnowledge(key.tenant, key.collection);
  return store.Write(call, [&](Transaction& txn) -> absl::Status {
    RETURN_IF_ERROR(BeginUserWrite(txn, scope).status());
    RETURN_IF_ERROR(DeleteDocumentRow(txn, key));
    return DeleteChunks(txn, scope, key.id);
  });
}

}  // namespace contextd
