#include "service/cli/documents/document_files.h"

#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/files.h"
#include "base/json.h"
#include "base/unicode.h"
#include "memory/long_term/audiences.h"
#include "memory/session/message.h"
#include "retrieval/text/sentences.h"
#include "service/cli/documents/converters.h"
#include "service/engine/manage/documents.h"

namespace contextd {
namespace {

using Converter = absl::StatusOr<Converted> (*)(const DocumentFile&);

absl::StatusOr<Converted> ConvertText(const DocumentFile& file) {
  ASSIGN_OR_RETURN(std::string text, file.Text());
  return Converted{.text = std::move(text)};
}

bool IsJsonLines(const std::filesystem::path& file) {
  return EndingOf(file) == ".jsonl" || EndingOf(file) == ".ndjson";
}

// Null for a kind of file that is not read.
Converter ConverterOf(const std::filesystem::path& file) {
  static const auto* const kByEnding = new std::map<std::string, Converter>{
      {".txt", ConvertText},  {".md", ConvertMarkdown}, {".markdown", ConvertMarkdown}, {".mdx", ConvertMarkdown},
      {".html", ConvertHtml}, {".htm", ConvertHtml},    {".csv", ConvertCsv},           {".tsv", ConvertCsv},
      {".docx", ConvertDocx}, {".pdf", ConvertPdf}};
  const auto found = kByEnding->find(EndingOf(file));
  return IsJsonLines(file) ? ConvertText : (found == kByEnding->end() ? nullptr : found->second);
}

absl::Status ReadLine(absl::string_view line, v1::KnowledgeDocument& document) {
  ASSIGN_OR_RETURN(const Json json, Json::Parse(line));
  if (!json["text"].is_string()) return Invalid("expected an object with a \"text\" string");
  for (const char* field : {"id", "title", "url"}) {
    if (json[field].is_array() || json[field].is_object()) return Invalid(field, ": must be a string");
  }
  if (!json["metadata"].is_object() && !json["metadata"].is_null()) return Invalid("metadata: must be an object");
  if (!json["id"].is_null()) document.set_document_id(json["id"].text);
  document.set_text(json["text"].text);
  document.set_title(json["title"].text);
  document.set_url(json["url"].text);
  for (const Json& value : json["metadata"].items) {
    if (!value.is_null())
      (*document.mutable_metadata())[value.key] = Audiences::AreIn(value.key) ? Listed(value)
                                                  : value.is_string()         ? value.text
                                                                              : value.Dump();
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> DocumentFile::Text(const std::string& bytes, const std::string& declared) const {
  absl::StatusOr<std::string> text = Decode(bytes, declared.empty() ? encoding : declared);
  if (text.ok() || !declared.empty()) return text;
  return Invalid(text.status().message(), "; name its encoding with --encoding, as in --encoding=gbk");
}

absl::StatusOr<std::string> DocumentFile::Text() const {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path));
  return Text(bytes);
}

bool MustBeRead(const std::filesystem::path& file) {
  const Converter converter = ConverterOf(file);
  return converter == ConvertText || (converter == ConvertMarkdown && EndingOf(file) != ".mdx");
}

absl::StatusOr<DocumentFiles> FindDocumentFiles(const std::filesystem::path& folder) {
  DocumentFiles found;
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (entry->path().filename().string().starts_with('.') || entry->path().filename().string().starts_with("~$")) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file() && ConverterOf(entry->path()) != nullptr) {
      found.files.push_back(entry->path().lexically_relative(folder));
    } else if (!entry->is_directory()) {
      found.passed_over.push_back(entry->path().lexically_relative(folder));
    }
  }
  if (error) return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot read the folder ", folder.string()));
  std::ranges::sort(found.files);
  std::ranges::sort(found.passed_over);
  return found;
}

absl::StatusOr<std::vector<v1::KnowledgeDocument>> ReadDocumentFile(const std::filesystem::path& folder,
                                                                    const std::filesystem::path& file,
                                                                    const std::string& collection,
                                                                    const std::string& encoding) {
  if (!IsUtf8(file.string())) return Invalid(file.string(), ": its name is not UTF-8; rename it");
  const absl::StatusOr<Converted> converted = ConverterOf(file)({folder / file, encoding});
  // An error from reading the file names it already.
  if (!converted.ok())
    return absl::StrContains(converted.status().message(), file.string()) ? converted.status()
                                                                          : Within(file.string(), converted.status());
  const Converted& page = *converted;
  const std::string& text = page.text;
  std::vector<v1::KnowledgeDocument> documents;
  const auto add = [&](std::string id) -> v1::KnowledgeDocument& {
    documents.emplace_back().set_collection(collection);
    documents.back().set_document_id(std::move(id));
    return documents.back();
  };
  if (IsJsonLines(file)) {
    int number = 0;
    for (const absl::string_view line : Lines(text)) {
      const std::string place = absl::StrCat(file.string(), ": line ", ++number);
      if (IsBlank(line)) continue;
      v1::KnowledgeDocument& document = add(absl::StrCat(file.string(), "#", documents.size() + 1));
      RETURN_IF_ERROR(Within(place, ReadLine(line, document)));
      RETURN_IF_ERROR(Within(place, CheckDocument(document)));
    }
  } else if (!IsBlank(text)) {
    v1::KnowledgeDocument& document = add(file.string());
    document.set_title(page.title);
    document.set_url(page.url);
    document.mutable_metadata()->insert(page.metadata.begin(), page.metadata.end());
    document.set_text(std::string(absl::StripAsciiWhitespace(text)));
    RETURN_IF_ERROR(Within(file.string(), CheckDocument(document)));
  }
  return documents;
}

}  // namespace contextd
