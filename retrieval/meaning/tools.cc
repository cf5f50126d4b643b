#include "retrieval/meaning/tools.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "base/yaml.h"
#include "re2/re2.h"

namespace contextd {
namespace {

bool IsIn(absl::string_view list, absl::string_view word) {
  static const Json* const kLists = new Json(ParseYaml(
#include "retrieval/meaning/tool_words.yaml.inc"
                                                 )
                                                 .value());
  const auto words = absl::StrSplit((*kLists)[list].text, ' ');
  return std::find(words.begin(), words.end(), word) != words.end();
}

std::vector<std::string> OwnWords(absl::string_view tool) {
  static const LazyRE2 kNamespace = {"^.*(?:__|[.:/])"};
  std::string name(tool);
  RE2::Replace(&name, *kNamespace, "");
  return absl::StrSplit(absl::AsciiStrToLower(SplitHumps(name)), absl::ByAnyChar("_- "), absl::SkipEmpty());
}

}  // namespace

std::string SplitHumps(std::string name) {
  static const LazyRE2 kHump = {"([a-z0-9])([A-Z])"};
  RE2::GlobalReplace(&name, *kHump, R"(\1 \2)");
  return name;
}

ToolEffect EffectOfName(absl::string_view tool) {
  const std::vector<std::string> words = OwnWords(tool);
  const auto holds = [&](absl::string_view list) {
    return std::ranges::any_of(words, [&](const std::string& word) { return IsIn(list, word); });
  };
  const size_t verb = words.size() > 1 && IsIn("places", words[0]) ? 1 : 0;
  const bool reads = !words.empty() && IsIn("reads", words[verb]) && !holds("joiners") && !holds("changes") &&
                     (verb + 1 == words.size() || !IsIn("particles", words[verb + 1]));
  if (reads) return ToolEffect::kReads;
  return holds("changes") ? ToolEffect::kChanges : ToolEffect::kUnknown;
}

}  // namespace contextd
