#include "service/cli/commands/document_files.h"

#include <re2/re2.h>

#include "absl/strings/ascii.h"
#include "base/files.h"
#include "base/json.h"
#include "base/unicode.h"
#include "memory/session/message.h"
#include "retrieval/text/sentences.h"
#include "service/engine/manage/documents.h"

namespace contextd {
namespace {

enum class Kind : uint8_t { kOther, kText, kMarkdown, kLines };

Kind KindOf(const std::filesystem::path& file) {
  const std::string ending = EndingOf(file);
  if (ending == ".md" || ending == ".markdown") return Kind::kMarkdown;
  if (ending == ".jsonl" || ending == ".ndjson") return Kind::kLines;
  return ending == ".txt" ? Kind::kText : Kind::kOther;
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
    if (!value.is_null()) (*document.mutable_metadata())[value.key] = value.is_string() ? value.text : value.Dump();
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<DocumentFiles> FindDocumentFiles(const std::filesystem::path& folder) {
  DocumentFiles found;
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file() && KindOf(entry->path()) != Kind::kOther) {
      found.files.push_back(entry->path().lexically_relative(folder));
    } else if (!entry->is_directory()) {
      ++found.passed_over;
    }
  }
  if (error) return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot read the folder ", folder.string()));
  std::ranges::sort(found.files);
  return found;
}

absl::StatusOr<std::vector<v1::KnowledgeDocument>> ReadDocumentFile(const std::filesystem::path& folder,
                                                                    const std::filesystem::path& file,
                                                                    const std::string& collection) {
  if (!IsUtf8(file.string())) return Invalid(file.string(), ": its name is not UTF-8; rename it");
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(folder / file));
  std::vector<v1::KnowledgeDocument> documents;
  const auto add = [&](std::string id) -> v1::KnowledgeDocument& {
    documents.emplace_back().set_collection(collection);
    documents.back().set_document_id(std::move(id));
    return documents.back();
  };
  if (KindOf(file) == Kind::kLines) {
    int number = 0;
    for (const absl::string_view line : Lines(text)) {
      const std::string place = absl::StrCat(file.string(), ": line ", ++number);
      if (IsBlank(line)) continue;
      v1::KnowledgeDocument& document = add(absl::StrCat(file.string(), "#", documents.size() + 1));
      RETURN_IF_ERROR(Within(place, ReadLine(line, document)));
      RETURN_IF_ERROR(Within(place, CheckDocument(document)));
    }
  } else if (!IsBlank(text)) {
    static const LazyRE2 kHeading = {R"((?s:^\s*(?:---\n.*?\n---\s*)?)# +([^\n]*[^\s#]))"};
    v1::KnowledgeDocument& document = add(file.string());
    if (KindOf(file) == Kind::kMarkdown) RE2::PartialMatch(text, *kHeading, document.mutable_title());
    document.set_text(std::string(absl::StripAsciiWhitespace(text)));
    RETURN_IF_ERROR(Within(file.string(), CheckDocument(document)));
  }
  return documents;
}

}  // namespace contextd
