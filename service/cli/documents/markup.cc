#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/files.h"
#include "base/status.h"
#include "base/yaml.h"
#include "memory/long_term/audiences.h"
#include "re2/re2.h"
#include "retrieval/text/blocks.h"
#include "retrieval/text/sentences.h"
#include "service/assembly/shape/html.h"
#include "service/cli/documents/converters.h"

namespace contextd {
namespace {

// Every chunk carries its document's metadata, and nobody filters by a long description.
constexpr size_t kLongestField = 256;
constexpr size_t kMostFieldBytes = 3000;

// TOML, and YAML with a mistake in it, are read field by field, so that no restriction is lost.
Json FieldsOf(const std::string& matter) {
  static const LazyRE2 kField = {R"((?m)^["']?([\pL\d_.-]+)["']? *[:=] *(\[[^\]]*\]|.*(?:\n *- .*)*))"};
  Json fields = ParseYaml(matter).value_or(Json{});
  if (fields.is_object()) return fields;
  fields = Json::Object();
  std::string key;
  std::string value;
  for (re2::StringPiece rest(matter); RE2::FindAndConsume(&rest, *kField, &key, &value);) {
    const Json read = ParseYaml(value).value_or(Json{});
    fields.Set(key, read.is_object() || read.is_null() ? Json::String(value) : read);
  }
  return fields;
}

// Front matter is YAML between lines of dashes, or TOML between lines of plus signs.
void TakeFrontMatter(Converted& page) {
  static const LazyRE2 kYaml = {R"((?s)\s*--- *\n(.*?\n)??(?:---|\.\.\.) *(?:\n|$))"};
  static const LazyRE2 kToml = {R"((?s)\s*\+\+\+ *\n(.*?\n)??\+\+\+ *(?:\n|$))"};
  static const LazyRE2 kField = {
      R"(^\s*(?:#.*\s*)*["']?[\pL\d_.-]+["']? *[:=]|^\s*$|(?im:^["']?audiences?["']? *[:=]))"};
  re2::StringPiece rest(page.text);
  std::string matter;
  // A page may also open with a rule, and have another further down.
  if ((!RE2::Consume(&rest, *kYaml, &matter) && !RE2::Consume(&rest, *kToml, &matter)) ||
      !RE2::PartialMatch(matter, *kField))
    return;
  const Json fields = FieldsOf(matter);
  size_t bytes = 0;
  for (const Json& field : fields.items) {
    const std::string value = Listed(field);
    if (field.key == "title") {
      page.title = value;
    } else if (field.key == "url" && absl::StartsWith(value, "http")) {
      page.url = value;
    } else if (!value.empty() && !field.key.empty()) {
      const bool restricts = Audiences::AreIn(field.key);
      const bool is_short = value.size() <= kLongestField;
      if (!restricts && is_short) bytes += field.key.size() + value.size();
      if (restricts || (is_short && bytes <= kMostFieldBytes)) page.metadata[field.key] = value;
    }
  }
  page.text = std::string(rest.data(), rest.size());
}

// A component's tags go, but not its title or label, which says what the text inside is for.
std::string WithoutJsx(std::string prose) {
  static const LazyRE2 kModule = {
      R"((?m)^(?:import\s+(?:[^\n]*\{[^}]*\})?[^\n]*["'];?|export\s+(?:const|default|function)\s(?:.+\n?)+)$)"};
  static const LazyRE2 kComment = {R"((?s)\{/\*.*?\*/\})"};
  static const LazyRE2 kLabelled = {R"re(<[A-Z][\w.]*\s(?:[^<>]*\s)?(?:title|label)="([^"]*)"[^<>]*>)re"};
  static const LazyRE2 kTag = {R"((`[^`\n]*`)|</?[A-Z][\w.]*(?:\s(?:[^<>{}]|\{[^{}]*(?:\{[^{}]*\}[^{}]*)*\})*)?/?>)"};
  for (const LazyRE2* dropped : {&kModule, &kComment}) RE2::GlobalReplace(&prose, **dropped, "");
  RE2::GlobalReplace(&prose, *kLabelled, R"(**\1**)");
  RE2::GlobalReplace(&prose, *kTag, R"(\1)");  // Inline code stays.
  return prose;
}

// Code blocks stay as they are.
std::string WithoutMdx(absl::string_view text) {
  std::string plain;
  std::string prose;
  bool in_code = false;
  for (const absl::string_view line : Lines(text)) {
    const bool fence = absl::StartsWith(absl::StripLeadingAsciiWhitespace(line), "```");
    if (fence && !in_code) plain += WithoutJsx(std::exchange(prose, {}));
    absl::StrAppend(in_code || fence ? &plain : &prose, line, "\n");
    in_code = in_code != fence;
  }
  return plain + WithoutJsx(prose);
}

}  // namespace

std::string Listed(const Json& value) {
  return absl::StrJoin(value.values(), ", ", [](std::string* out, const Json& each) {
    *out += each.is_object() || each.is_array() ? each.Dump() : each.text;
  });
}

absl::StatusOr<Converted> ConvertMarkdown(const DocumentFile& file) {
  static const LazyRE2 kHeading = {R"(^\s*# +([^\n]*[^\s#]))"};
  Converted page;
  ASSIGN_OR_RETURN(page.text, file.Text());
  TakeFrontMatter(page);
  if (EndingOf(file.path) == ".mdx") page.text = WithoutMdx(page.text);
  if (page.title.empty()) RE2::PartialMatch(page.text, *kHeading, &page.title);
  return page;
}

absl::StatusOr<Converted> ConvertHtml(const DocumentFile& file) {
  static const RE2 kDeclared(R"((?i)<(?:meta\s[^>]*charset|\?xml\s[^>]*encoding)\s*=\s*["']?\s*([\w:.-]+))",
                             RE2::Latin1);
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(file.path));
  if (bytes.size() > kMostUnpacked) return Invalid("it is larger than 64 MB");
  std::string declared;
  RE2::PartialMatch(bytes, kDeclared, &declared);
  ASSIGN_OR_RETURN(const std::string html, file.Text(bytes, declared));
  HtmlPage page = ReadHtml(html, HtmlPart::kContent);
  Converted converted{OneLine(page.title), std::move(page.text)};
  for (const auto& [name, content] : page.meta) {
    if (!Audiences::AreIn(name)) continue;
    std::string& audience = converted.metadata["audience"];
    absl::StrAppend(&audience, audience.empty() ? "" : ", ", content);
  }
  return converted;
}

}  // namespace contextd
