#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/status.h"
#include "base/yaml.h"
#include "re2/re2.h"
#include "retrieval/text/blocks.h"
#include "retrieval/text/sentences.h"
#include "service/assembly/shape/html.h"
#include "service/cli/documents/converters.h"

namespace contextd {
namespace {

// Front matter is YAML between lines of dashes, or TOML between lines of plus signs.
void TakeFrontMatter(Converted& page) {
  static const LazyRE2 kYaml = {R"((?s)\s*--- *\n(.*?\n)??(?:---|\.\.\.) *(?:\n|$))"};
  static const LazyRE2 kToml = {R"((?s)\s*\+\+\+ *\n(.*?\n)??\+\+\+ *(?:\n|$))"};
  static const LazyRE2 kTitle = {R"((?m)^title *[:=] *["']?(.*?)["']? *$)"};
  static const LazyRE2 kField = {R"(^\s*(?:#.*\s*)*[\w-]+ *[:=]|^\s*$)"};
  re2::StringPiece rest(page.text);
  std::string matter;
  // A page may also open with a rule, and have another further down.
  if ((!RE2::Consume(&rest, *kYaml, &matter) && !RE2::Consume(&rest, *kToml, &matter)) ||
      !RE2::PartialMatch(matter, *kField))
    return;
  const Json fields = ParseYaml(matter).value_or(Json{});
  page.title = fields["title"].text;
  if (page.title.empty()) RE2::PartialMatch(matter, *kTitle, &page.title);
  if (absl::StartsWith(fields["url"].text, "http")) page.url = fields["url"].text;
  page.text = std::string(rest.data(), rest.size());
}

// A component's tags go, but not its title or label, which says what the text inside is for.
std::string WithoutJsx(std::string prose) {
  static const LazyRE2 kModule = {
      R"((?m)^(?:import\s+(?:[^\n]*\{[^}]*\})?[^\n]*["'];?|export\s+(?:const|default|function)\s(?:.+\n?)+)$)"};
  static const LazyRE2 kComment = {R"((?s)\{/\*.*?\*/\})"};
  static const LazyRE2 kLabelled = {R"re(<[A-Z][\w.]*\s(?:[^<>]*\s)?(?:title|label)="([^"]*)"[^<>]*>)re"};
  static const LazyRE2 kTag = {R"(</?[A-Z][\w.]*(?:\s(?:[^<>{}]|\{[^{}]*(?:\{[^{}]*\}[^{}]*)*\})*)?/?>)"};
  for (const LazyRE2* dropped : {&kModule, &kComment}) RE2::GlobalReplace(&prose, **dropped, "");
  RE2::GlobalReplace(&prose, *kLabelled, R"(**\1**)");
  RE2::GlobalReplace(&prose, *kTag, "");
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

absl::StatusOr<Converted> ConvertMarkdown(const std::filesystem::path& file) {
  static const LazyRE2 kHeading = {R"(^\s*# +([^\n]*[^\s#]))"};
  Converted page;
  ASSIGN_OR_RETURN(page.text, ReadTextFile(file));
  TakeFrontMatter(page);
  if (EndingOf(file) == ".mdx") page.text = WithoutMdx(page.text);
  if (page.title.empty()) RE2::PartialMatch(page.text, *kHeading, &page.title);
  return page;
}

absl::StatusOr<Converted> ConvertHtml(const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadFile(file));
  if (bytes.size() > kMostUnpacked) return Invalid("it is larger than 64 MB");
  HtmlPage page = ReadHtml(absl::StripPrefix(bytes, "\xEF\xBB\xBF"), HtmlPart::kContent);
  return Converted{OneLine(page.title), std::move(page.text)};
}

}  // namespace contextd
