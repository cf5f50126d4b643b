#include "memory/long_term/knowledge.h"

#include <google/protobuf/util/time_util.h>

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
  }
  return chunks;
}

absl::Status KeepMetadata(Transaction& txn, const DocumentKey& key, v1::KnowledgeDocument& document) {
  for (const auto& pair : document.metadata()) document.add_ingested_keys(pair.first);
  std::sort(document.mutable_ingested_keys()->begin(), document.mutable_ingested_keys()->end());
  absl::StatusOr<v1::KnowledgeDocument> held = ReadDocument(txn, key);
  if (!held.ok()) return absl::IsNotFound(held.status()) ? absl::OkStatus() : held.status();
  for (const std::string& ingested : held->ingested_keys()) held->mutable_metadata()->erase(ingested);
  document.mutable_metadata()->insert(held->metadata().begin(), held->metadata().end());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::PutDocumentResponse> PutKnowledge(const CallContext& call, Store& store,
                                                     const v1::PutDocumentRequest& request,
                                                     const TokenCounter& counter) {
  v1::KnowledgeDocument document = request.document();
  document.clear_update_time();
  document.clear_ingested_keys();
  document.clear_coverage();
  document.clear_similarity();
  const DocumentKey key{call.tenant(), document.collection(), document.document_id()};
  const Scope scope = Scope::OfKnowledge(key.tenant, key.collection);
  std::vector<storage::Memory> chunks = GivingWay([&] { return ChunksOf(document, counter); });
  document.set_chunks(static_cast<int>(chunks.size()));
  return store.Change(call, [&](Transaction& txn) -> absl::StatusOr<v1::PutDocumentResponse> {
    // It takes the lock under which the metadata is read.
    RETURN_IF_ERROR(BeginUserWrite(txn, scope).status());
    if (request.keep_metadata()) RETURN_IF_ERROR(KeepMetadata(txn, key, document));
    // It covers the chunks, so that a document that an older release cut otherwise is written again.
    uint64_t content = Fingerprint(document);
    for (const storage::Memory& chunk : chunks) content = Fingerprint(chunk.text(), content);
    const auto fingerprint = static_cast<int64_t>(content | 1);
    ASSIGN_OR_RETURN(const int64_t held, ReadDocumentFingerprint(txn, key));
    v1::PutDocumentResponse reply;
    reply.set_chunks(document.chunks());
    reply.set_unchanged(held == fingerprint);
    if (reply.unchanged()) return reply;
    const int64_t now = absl::ToUnixMicros(absl::Now());
    *document.mutable_update_time() = google::protobuf::util::TimeUtil::MicrosecondsToTimestamp(now);
    size_t bytes = document.ByteSizeLong();
    for (storage::Memory& chunk : chunks) {
      *chunk.mutable_metadata() = document.metadata();
      chunk.set_time(now);
      bytes += chunk.ByteSizeLong();
    }
    RETURN_IF_ERROR(call.Charge(bytes));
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
