#include "retrieval/text/cues.h"

#include <re2/re2.h>

#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/matches.h"
#include "base/yaml.h"

namespace contextd {
namespace {

using Rewrites = std::vector<std::pair<std::unique_ptr<RE2>, std::string>>;

struct Cues {
  std::vector<std::unique_ptr<RE2>> patterns;           // By Cue.
  std::vector<absl::flat_hash_set<std::string>> lists;  // By WordList.
  Rewrites rewordings;
  Rewrites noise;
};

Rewrites LoadRewrites(const Json& rules) {
  Rewrites rewrites;
  for (const Json& rule : rules.items) rewrites.emplace_back(std::make_unique<RE2>(rule["from"].text), rule["to"].text);
  return rewrites;
}

std::string Rewrite(const Rewrites& rewrites, std::string text) {
  for (const auto& [from, to] : rewrites) RE2::GlobalReplace(&text, *from, to);
  return text;
}

Cues Load() {
  const Json file = ParseYaml(
#include "retrieval/text/cues.yaml.inc"
                        )
                        .value();
  Cues cues;
  for (const Json& cue : file["patterns"].items) {
    std::string any;
    for (const Json& pattern : cue.items) {
      absl::StrAppend(&any, any.empty() ? "(?i)" : "|", absl::StrReplaceAll(pattern.text, {{"'", "['’]"}}));
    }
    cues.patterns.push_back(std::make_unique<RE2>(any));
  }
  for (const char* name : {"stop", "filler", "decisive"}) {
    cues.lists.push_back(absl::StrSplit(file["words"][name].text, ' '));
  }
  cues.rewordings = LoadRewrites(file["rewordings"]);
  cues.noise = LoadRewrites(file["noise"]);
  return cues;
}

const Cues& Loaded() {
  static const Cues* const kCues = new Cues(Load());
  return *kCues;
}

}  // namespace

const RE2& PatternOf(Cue cue) { return *Loaded().patterns[static_cast<size_t>(cue)]; }

bool HasCue(absl::string_view text, Cue cue) { return Matches(text, PatternOf(cue)); }

absl::string_view FindCue(absl::string_view text, Cue cue, size_t from) {
  re2::StringPiece found;
  if (!PatternOf(cue).Match({text.data(), text.size()}, from, text.size(), RE2::UNANCHORED, &found, 1))
    return text.substr(text.size());
  return {found.data(), found.size()};
}

std::string DropFiller(std::string prose) { return Rewrite(Loaded().noise, std::move(prose)); }

std::string RewordQuestion(std::string text) { return Rewrite(Loaded().rewordings, std::move(text)); }

bool IsListed(absl::string_view word, WordList list) {
  return Loaded().lists[static_cast<size_t>(list)].contains(word);
}

}  // namespace contextd
