#include "service/agent/templates.h"

#include <re2/re2.h>

#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "memory/session/message.h"
#include "retrieval/text/cues.h"

namespace contextd {
namespace {

constexpr int kMostTemplates = 200;
constexpr size_t kLongestRewrite = 2048;
constexpr size_t kLongestRequest = 2048;

using Pieces = std::vector<std::pair<std::string, int>>;

absl::StatusOr<Pieces> ReadRewrite(absl::string_view rewrite, const RE2& pattern) {
  if (IsBlank(rewrite)) return Invalid("is required");
  if (rewrite.size() > kLongestRewrite) return Invalid("is longer than 2 KB");
  Pieces pieces(1);
  for (size_t at = 0; at < rewrite.size(); ++at) {
    const char next = rewrite[at];
    const bool brace = next == '{' || next == '}';
    if (!brace || (at + 1 < rewrite.size() && rewrite[at + 1] == next)) {
      pieces.back().first += next;
      at += brace ? 1 : 0;
      continue;
    }
    const size_t end = rewrite.find('}', at);
    if (next == '}' || end == absl::string_view::npos)
      return Invalid("\"", rewrite, "\" has a lone brace; double it, or write {name}");
    const std::string name(rewrite.substr(at + 1, end - at - 1));
    const auto group = pattern.NamedCapturingGroups().find(name);
    if (group == pattern.NamedCapturingGroups().end())
      return Invalid("{", name, "} is not a group of the pattern; name one with (?P<", name, ">…)");
    pieces.back().second = group->second;
    pieces.emplace_back();
    at = end;
  }
  return pieces;
}

int Negations(std::string text) {
  RE2::GlobalReplace(&text, PatternOf(Cue::kEitherOr), "");
  return RE2::GlobalReplace(&text, PatternOf(Cue::kNegation), "");
}

bool KeepsMeaning(absl::string_view request, const std::string& rewritten) {
  // A lone 一 is the article: 查一下, 订一个.
  static const LazyRE2 kNumber = {R"((\d+|一?[零二两三四五六七八九十百千万][零一二两三四五六七八九十百千万]*))"};
  const auto numbers_in = [](absl::string_view text) {
    std::set<std::string> numbers;
    re2::StringPiece rest(text.data(), text.size());
    for (std::string number; RE2::FindAndConsume(&rest, *kNumber, &number);) numbers.insert(number);
    return numbers;
  };
  return std::ranges::includes(numbers_in(rewritten), numbers_in(request)) && !IsBlank(rewritten) &&
         Negations(rewritten) >= Negations(std::string(request));
}

}  // namespace

absl::StatusOr<Templates> Templates::Compile(const v1::InputOptions& options) {
  if (options.templates_size() > kMostTemplates) return Invalid("agent.input.templates: more than ", kMostTemplates);
  Templates compiled;
  for (const v1::Template& given : options.templates()) {
    const std::string path = absl::StrCat("agent.input.templates[", compiled.templates_.size(), "]");
    if (given.pattern().empty()) return Invalid(path, ".pattern: is required");
    Template& added = compiled.templates_.emplace_back();
    ASSIGN_OR_RETURN(added.pattern, CompilePattern(given.pattern(), path + ".pattern"));
    ASSIGN_OR_RETURN(added.pieces, Within(path + ".rewrite", ReadRewrite(given.rewrite(), *added.pattern)));
  }
  return compiled;
}

std::optional<std::string> Templates::Rewrite(absl::string_view request) const {
  if (templates_.empty() || request.size() > kLongestRequest) return std::nullopt;
  static const LazyRE2 kClosing = {R"([\s.!?。！？]+$)"};
  const std::string whole(absl::StripAsciiWhitespace(request));
  std::string bare = whole;
  RE2::Replace(&bare, *kClosing, "");
  for (const auto& [pattern, pieces] : templates_) {
    std::vector<re2::StringPiece> groups(1 + pattern->NumberOfCapturingGroups());
    const auto matches = [&](const RE2& with, const std::string& text) {
      return with.Match(text, 0, text.size(), RE2::ANCHOR_BOTH, groups.data(), static_cast<int>(groups.size()));
    };
    if (!matches(*pattern, bare) && !matches(*pattern, whole)) continue;
    std::string rewritten;
    for (const auto& [text, group] : pieces) rewritten += text + (group > 0 ? std::string(groups[group]) : "");
    if (KeepsMeaning(request, rewritten)) return rewritten;
  }
  return std::nullopt;
}

}  // namespace contextd
