#include "service/audit/prompt.h"

#include <re2/re2.h>

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "base/unicode.h"
#include "retrieval/text/cues.h"
#include "retrieval/text/sentences.h"

namespace contextd {
namespace {

constexpr int kLongPrompt = 1000;
constexpr size_t kShortestRepeat = 24;
constexpr size_t kLongestHeading = 40;
constexpr size_t kQuotedBytes = 60;

std::string Excerpt(absl::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  const absl::string_view start = Prefix(text.substr(0, text.find('\n')), kQuotedBytes);
  return absl::StrCat("\"", start, start.size() < text.size() ? "…" : "", "\"");
}

absl::string_view FindStamp(absl::string_view text) {
  const absl::string_view clock = FindCue(text, Cue::kClock);
  const absl::string_view id = FindCue(text, Cue::kRunId);
  return clock.data() < id.data() ? clock : id;
}

class Auditor {
 public:
  Auditor(absl::string_view prompt, const std::vector<v1::Tool>& tools, const TokenCounter& counter)
      : prompt_(absl::StrReplaceAll(prompt, {{"\r\n", "\n"}})), tools_(tools), counter_(counter) {}

  std::vector<v1::Finding> Run() && {
    if (const int tokens = counter_.Count(prompt_); tokens > kLongPrompt) {
      Add(v1::WARNING_CODE_LONG_SYSTEM_PROMPT, absl::StrCat("the system prompt takes ", Grouped(tokens), " tokens"),
          tokens - kLongPrompt, "keep it under 1,000: move what only some requests need into `rules` or knowledge");
    }
    Stamps();
    Task();
    Examples();
    ToolList();
    Repeats();
    return std::move(findings_);
  }

 private:
  void Add(v1::WarningCode code, std::string problem, int tokens, std::string fix) {
    findings_.push_back(NewFinding(code, std::move(problem), tokens, std::move(fix)));
  }

  int TokensFrom(absl::string_view place) const {
    return counter_.Count(absl::string_view(prompt_).substr(place.data() - prompt_.data()));
  }

  void Stamps() {
    const char* fix =
        "move it to `turn_context` or `session_context`; whenever it changes, all after it misses the cache";
    for (const v1::Tool& tool : tools_) {
      // A description may well show a format, so only one that says what time it is counts.
      const absl::string_view stamp = FindCue(tool.description(), Cue::kClock);
      if (stamp.empty() || absl::ascii_isdigit(stamp[0])) continue;
      Add(v1::WARNING_CODE_VOLATILE_PREFIX, absl::StrCat("the tool ", tool.name(), " holds ", Excerpt(stamp)),
          counter_.Count(prompt_) + counter_.Count(tool.description()), fix);
      return;
    }
    if (const absl::string_view stamp = FindStamp(prompt_); !stamp.empty()) {
      Add(v1::WARNING_CODE_VOLATILE_PREFIX, absl::StrCat("the system prompt holds ", Excerpt(stamp)), TokensFrom(stamp),
          fix);
    }
  }

  void Task() {
    for (const absl::string_view line : Lines(prompt_)) {
      if (!HasCue(line, Cue::kTaskStart)) continue;
      Add(v1::WARNING_CODE_TASK_NOT_LAST, absl::StrCat("the system prompt holds the task: ", Excerpt(line)),
          TokensFrom(line), "send it as the request's `task`, which goes last, where attention is strongest");
      return;
    }
  }

  void Examples() {
    int tokens = 0;
    absl::string_view first;
    bool announced = false;
    for (const absl::string_view paragraph : absl::StrSplit(prompt_, "\n\n", absl::SkipWhitespace())) {
      const absl::string_view start = FindCue(paragraph, Cue::kExampleStart);
      const absl::string_view example = announced ? paragraph : paragraph.substr(start.data() - paragraph.data());
      announced = !start.empty() && example.size() <= kLongestHeading && example.find('\n') == absl::string_view::npos;
      tokens += counter_.Count(example);
      if (first.empty()) first = example;
    }
    if (tokens == 0) return;
    Add(v1::WARNING_CODE_EXAMPLES_IN_PROMPT, absl::StrCat("the system prompt holds examples, from ", Excerpt(first)),
        tokens, "register them as `examples`, so that each is sent only with requests like it");
  }

  void ToolList() {
    static const LazyRE2 kEntry = {R"(^[\s\d.)、#*`•-]*([A-Za-z_][\w-]*)[`*]*\s*(.?))"};
    int tokens = 0;
    size_t entries = 0;
    bool under_heading = false;
    for (const absl::string_view line : Lines(prompt_)) {
      std::string name;
      std::string next;
      const bool named = RE2::PartialMatch({line.data(), line.size()}, *kEntry, &name, &next);
      const bool entry = named && (std::ranges::binary_search(tools_, name, {}, &v1::Tool::name) ||
                                   (under_heading && (next == ":" || next == "：" || next == "(" || next == "-")));
      const bool heading = HasCue(line, Cue::kToolListStart);
      under_heading = heading || (under_heading && (entry || line.empty()));
      entries += entry ? 1 : 0;
      if (heading) {  // The names may follow on the same line.
        entries +=
            std::ranges::count_if(tools_, [&](const v1::Tool& tool) { return absl::StrContains(line, tool.name()); });
      }
      if (entry || heading) tokens += counter_.Count(line) + 1;
    }
    if (entries < 2) return;
    Add(v1::WARNING_CODE_TOOL_LIST_IN_PROMPT, absl::StrCat("the system prompt lists ", entries, " tools"), tokens,
        "delete the list: the request's own tool definitions say the same, and can be routed");
  }

  void Repeats() {
    absl::flat_hash_set<std::string> seen;
    int tokens = 0;
    absl::string_view first;
    for (const absl::string_view sentence : Sentences(prompt_)) {
      if (sentence.size() < kShortestRepeat || seen.insert(FoldCase(absl::StripPrefix(sentence, "- "))).second)
        continue;
      if (tokens == 0) first = sentence;
      tokens += counter_.Count(sentence);
    }
    if (tokens == 0) return;
    Add(v1::WARNING_CODE_REPEATED_TOKENS, absl::StrCat("the system prompt repeats itself, as in ", Excerpt(first)),
        tokens, "say it once");
  }

  const std::string prompt_;
  const std::vector<v1::Tool>& tools_;
  const TokenCounter& counter_;
  std::vector<v1::Finding> findings_;
};

}  // namespace

v1::Finding NewFinding(v1::WarningCode code, std::string problem, int64_t tokens, std::string fix) {
  v1::Finding finding;
  finding.set_code(code);
  finding.set_problem(std::move(problem));
  finding.set_tokens(static_cast<int32_t>(tokens));
  finding.set_fix(std::move(fix));
  return finding;
}

std::vector<v1::Finding> AuditPrompt(absl::string_view prompt, const std::vector<v1::Tool>& tools,
                                     const TokenCounter& counter) {
  return Auditor(prompt, tools, counter).Run();
}

}  // namespace contextd
