#include "service/cli/commands/ingest.h"

#include <unistd.h>

#include <iostream>
#include <map>

#include "absl/strings/str_format.h"
#include "base/status.h"
#include "service/cli/commands/document_files.h"
#include "service/rpc/client.h"

namespace contextd {
namespace {

// The file that each document id comes from.
using Origins = std::map<std::string, std::filesystem::path>;

// On standard error: redrawn in place on a terminal, and a line at each quarter anywhere else.
class ProgressBar {
 public:
  explicit ProgressBar(size_t total) : total_(total) {}

  void Advance() {
    constexpr size_t kWidth = 40;
    const size_t steps = terminal_ ? 1000 : 4;
    const size_t before = done_++ * steps / total_;
    if (done_ * steps / total_ == before) return;
    std::cerr << absl::StrFormat("%s[%-*s] %d/%d%s", terminal_ ? "\r" : "", kWidth,
                                 std::string(done_ * kWidth / total_, '#'), done_, total_,
                                 terminal_ && done_ < total_ ? "" : "\n");
  }

 private:
  const size_t total_;
  const bool terminal_ = isatty(STDERR_FILENO) != 0;
  size_t done_ = 0;
};

absl::StatusOr<Origins> CheckAll(const IngestOptions& options, const DocumentFiles& found) {
  Origins origins;
  for (const std::filesystem::path& file : found.files) {
    ASSIGN_OR_RETURN(const auto documents, ReadDocumentFile(options.folder, file, options.collection));
    for (const v1::KnowledgeDocument& document : documents) {
      const auto [origin, added] = origins.try_emplace(document.document_id(), file);
      if (!added)
        return Invalid(file.string(), ": the id \"", origin->first, "\" is already used in ", origin->second.string());
    }
  }
  if (origins.empty()) return Invalid(options.folder, " holds no documents in .txt, .md or .jsonl files");
  return origins;
}

absl::StatusOr<int> Prune(const Client& client, const std::string& collection, const Origins& kept) {
  int deleted = 0;
  v1::ListDocumentsRequest list;
  list.set_collection(collection);
  do {
    ASSIGN_OR_RETURN(const auto page, client.Call<v1::ListDocumentsResponse>(list));
    for (const v1::KnowledgeDocument& document : page.documents()) {
      if (kept.contains(document.document_id())) continue;
      v1::DeleteDocumentRequest deletion;
      deletion.set_collection(collection);
      deletion.set_document_id(document.document_id());
      RETURN_IF_ERROR(client.Call<v1::DeleteDocumentResponse>(deletion).status());
      ++deleted;
    }
    list.set_page_token(page.next_page_token());
  } while (!list.page_token().empty());
  return deleted;
}

absl::Status IngestInto(const IngestOptions& options) {
  ASSIGN_OR_RETURN(const DocumentFiles found, FindDocumentFiles(options.folder));
  ASSIGN_OR_RETURN(const Origins origins, CheckAll(options, found));

  ASSIGN_OR_RETURN(const std::unique_ptr<Client> client, Client::Create(options.server));
  ProgressBar bar(origins.size());
  int written = 0;
  int unchanged = 0;
  int chunks = 0;
  for (const std::filesystem::path& file : found.files) {
    ASSIGN_OR_RETURN(auto documents, ReadDocumentFile(options.folder, file, options.collection));
    for (v1::KnowledgeDocument& document : documents) {
      v1::PutDocumentRequest request;
      *request.mutable_document() = std::move(document);
      ASSIGN_OR_RETURN(const auto reply, Within(file.string(), client->Call<v1::PutDocumentResponse>(request)));
      ++(reply.unchanged() ? unchanged : written);
      chunks += reply.chunks();
      bar.Advance();
    }
  }
  ASSIGN_OR_RETURN(const int deleted, options.prune ? Prune(*client, options.collection, origins) : 0);
  std::cout << absl::StrFormat("%s: %d written, %d unchanged, %d deleted; %d chunks\n", options.collection, written,
                               unchanged, deleted, chunks);
  if (found.passed_over > 0) std::cout << "passed over " << found.passed_over << " that are not .txt, .md or .jsonl\n";
  return absl::OkStatus();
}

}  // namespace

absl::Status Ingest(const IngestOptions& options) {
  IngestOptions named = options;
  if (named.collection.empty()) named.collection = std::filesystem::weakly_canonical(options.folder).filename();
  return IngestInto(named);
}

}  // namespace contextd
