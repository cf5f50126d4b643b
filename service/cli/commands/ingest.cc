#include "service/cli/commands/ingest.h"

#include <iostream>
#include <map>
#include <set>

#include "absl/strings/str_format.h"
#include "base/files.h"
#include "base/status.h"
#include "retrieval/text/blocks.h"
#include "service/cli/documents/document_files.h"
#include "service/cli/progress.h"
#include "service/rpc/client.h"

namespace contextd {
namespace {

// The file that each document id comes from.
using Origins = std::map<std::string, std::filesystem::path>;

struct Survey {
  Origins origins;
  // The files that hold documents.
  std::vector<std::filesystem::path> files;
  // Those that could not be read. What they once held is not pruned.
  std::set<std::string> unread;
  // Each names a file and says why.
  std::vector<std::string> skipped;
};

absl::StatusOr<Survey> CheckAll(const IngestOptions& options, const DocumentFiles& found) {
  Survey survey;
  Progress progress("files checked", found.files.size());
  for (const std::filesystem::path& file : found.files) {
    const auto documents = ReadDocumentFile(options.folder, file, options.collection, options.encoding);
    progress.Advance();
    if (!documents.ok() && MustBeRead(file)) return documents.status();
    if (!documents.ok()) survey.unread.insert(file.string());
    if (!documents.ok() || documents->empty()) {
      survey.skipped.push_back(documents.ok() ? file.string() + ": it has no text"
                                              : std::string(documents.status().message()));
      continue;
    }
    survey.files.push_back(file);
    for (const v1::KnowledgeDocument& document : *documents) {
      const auto [origin, added] = survey.origins.try_emplace(document.document_id(), file);
      if (!added)
        return Invalid(file.string(), ": the id \"", origin->first, "\" is already used in ", origin->second.string());
    }
  }
  return survey;
}

// A help centre has many pictures, so files of one kind share a line.
void PrintSkipped(const Survey& survey, const DocumentFiles& found) {
  for (const std::string& reason : survey.skipped) std::cout << "skipped " << OneLine(reason) << "\n";
  std::map<std::string, std::vector<std::string>> by_ending;
  for (const std::filesystem::path& file : found.passed_over) by_ending[EndingOf(file)].push_back(file.string());
  for (const auto& [ending, files] : by_ending) {
    std::cout << "passed over " << files.size() << " of a kind that is not read, such as " << OneLine(files.front())
              << "\n";
  }
}

absl::StatusOr<int> Prune(const Client& client, const std::string& collection, const Survey& kept) {
  int deleted = 0;
  v1::ListDocumentsRequest list;
  list.set_collection(collection);
  do {
    ASSIGN_OR_RETURN(const auto page, client.Call<v1::ListDocumentsResponse>(list));
    for (const v1::KnowledgeDocument& document : page.documents()) {
      if (kept.origins.contains(document.document_id()) || kept.unread.contains(document.document_id())) continue;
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

absl::Status FollowEmbedding(const Client& client, const IngestOptions& options) {
  v1::GetCollectionRequest request;
  request.set_collection(options.collection);
  ASSIGN_OR_RETURN(const auto first, client.Call<v1::GetCollectionResponse>(request));
  int64_t left = first.unembedded_chunks();
  if (left > 0 && !options.wait)
    std::cerr << left << " chunks await their vectors, and only their words find them until then; --wait waits\n";
  for (Progress progress("chunks embedded", left, absl::ZeroDuration()); options.wait && left > 0;) {
    absl::SleepFor(absl::Milliseconds(500));
    ASSIGN_OR_RETURN(const auto now, client.Call<v1::GetCollectionResponse>(request));
    for (; left > now.unembedded_chunks(); --left) progress.Advance();
  }
  return absl::OkStatus();
}

absl::Status IngestInto(const IngestOptions& options) {
  ASSIGN_OR_RETURN(const DocumentFiles found, FindDocumentFiles(options.folder));
  ASSIGN_OR_RETURN(const Survey survey, CheckAll(options, found));
  PrintSkipped(survey, found);
  if (survey.origins.empty())
    return Invalid(options.folder, " holds no documents in text, Markdown, HTML, CSV, docx, PDF or JSON Lines files");

  ASSIGN_OR_RETURN(const std::unique_ptr<Client> client, Client::Create(options.server));
  if (!options.audience.empty()) {
    v1::PutCollectionRequest restriction;
    restriction.set_collection(options.collection);
    restriction.add_audiences(options.audience);
    RETURN_IF_ERROR(client->Call<v1::PutCollectionResponse>(restriction).status());
  }
  Progress progress("documents sent", survey.origins.size(), absl::ZeroDuration());
  int written = 0;
  int unchanged = 0;
  int chunks = 0;
  for (const std::filesystem::path& file : survey.files) {
    ASSIGN_OR_RETURN(auto documents, ReadDocumentFile(options.folder, file, options.collection, options.encoding));
    for (v1::KnowledgeDocument& document : documents) {
      v1::PutDocumentRequest request;
      request.set_keep_metadata(true);
      *request.mutable_document() = std::move(document);
      ASSIGN_OR_RETURN(const auto reply, Within(file.string(), client->Call<v1::PutDocumentResponse>(request)));
      ++(reply.unchanged() ? unchanged : written);
      chunks += reply.chunks();
      progress.Advance();
    }
  }
  ASSIGN_OR_RETURN(const int deleted, options.prune ? Prune(*client, options.collection, survey) : 0);
  std::cout << absl::StrFormat("%s: %d written, %d unchanged, %d deleted; %d chunks\n", options.collection, written,
                               unchanged, deleted, chunks)
            << std::flush;
  return FollowEmbedding(*client, options);
}

}  // namespace

absl::Status Ingest(const IngestOptions& options) {
  IngestOptions named = options;
  if (named.collection.empty()) named.collection = std::filesystem::weakly_canonical(options.folder).filename();
  return IngestInto(named);
}

}  // namespace contextd
