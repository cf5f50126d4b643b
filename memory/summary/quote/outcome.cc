#include "memory/summary/quote/outcome.h"

#include <algorithm>
#include <array>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "absl/types/span.h"
#include "base/matches.h"
#include "base/unicode.h"
#include "memory/summary/quote/compact.h"
#include "re2/re2.h"
#include "retrieval/text/cues.h"
#include "retrieval/text/sentences.h"

namespace contextd {
namespace {

constexpr size_t kErrorBytes = 240;
// A harness puts an exit code within this much of either end.
constexpr size_t kEndBytes = 200;
constexpr size_t kLastLines = 3;
constexpr size_t kMostTests = 3;

bool IsSet(const Json& value) {
  return IsScalar(value) ? !value.text.empty() && value.text != "false" && value.text != "0" : !value.items.empty();
}

// A test that passed may have any word in its name. The line that opens a traceback names no cause, and its indented
// lines are source.
bool MentionsError(absl::string_view line) {
  static const LazyRE2 kHarmless = {
      R"((?i:\b(?:0|no) (?:errors?|fail\w*))|\b(?:PASS|PASSED|RUN)\b|^\s*(?:ok\b|✓|√)|^Traceback|^    )"};
  return HasCue(line, Cue::kErrorLine) && !Matches(line, kHarmless);
}

// Test runners and compilers put their verdict, or a place in a file, at the start of a line.
bool NamesFailedTest(absl::string_view line) {
  static const LazyRE2 kVerdict = {R"(^\s*(?:--- |\[ +)?(?:FAIL(?:ED)?:? +\]? *\S|[✗✕×●] |not ok )|\S FAILED(?:\s|$))"};
  return Matches(line, kVerdict);
}

bool StatesError(absl::string_view line) {
  static const LazyRE2 kStatement = {
      R"(^(?:E  +\S|[\w.]*(?:Error|Exception)(?:: *\S|$)|(?i:error|fatal|panic)(?:\[\w+\])?:|(?:\[\S+\] )?\s*\S+\.\w+[:(]\d+[:,)]\S* +\S))"};
  static const LazyRE2 kAside = {R"((?i)warning|: in \S+$|note:)"};
  return Matches(line, kStatement) && !Matches(line, kAside);
}

// With a mark wherever there is more.
std::string Excerpt(const std::vector<absl::string_view>& lines, const std::set<size_t>& chosen,
                    size_t bytes = kErrorBytes) {
  std::string text;
  size_t next = 0;
  for (const size_t at : chosen) {
    if (at > next || next > 0) text += absl::EndsWith(text, "…") ? " " : (next > 0 ? " … " : "… ");
    text += FirstWords(lines[at], bytes);
    next = at + 1;
  }
  return next < lines.size() && !absl::EndsWith(text, "…") ? text + " …" : text;
}

constexpr std::array kExitCodes = {"exit_code", "exitCode", "returncode"};

std::optional<ProgramOutput> UnwrapJson(const Json& json) {
  std::optional<int64_t> code;
  for (const char* name : kExitCodes) {
    if (!code) code = (json[name].is_null() ? json["metadata"][name] : json[name]).AsInteger();
  }
  std::vector<absl::string_view> streams;
  for (const Json& member : json.items) {
    if (member.is_string() && HasCue(member.key, Cue::kOutputLabel)) streams.push_back(member.text);
  }
  if (!code || streams.empty()) return std::nullopt;
  return ProgramOutput{absl::StrJoin(streams, "\n"), *code != 0};
}

}  // namespace

std::optional<std::string> FindFailure(const Json& result) {
  // A status alone may be that of a record which was read without fault, so it counts only in a small object.
  constexpr size_t kSmallObject = 4;
  static const LazyRE2 kFailed = {"(?i)error|fail(?:ed|ure)?|失败"};
  const bool failed = IsSet(result["error"]) ||
                      (IsSet(result["errors"]) && result["data"].is_null() && result["errors"].is_array() &&
                       result.items.size() <= 2) ||
                      result["ok"].text == "false" || result["success"].text == "false" ||
                      result["isError"].text == "true" ||
                      std::ranges::any_of(kExitCodes, [&](const char* name) { return IsSet(result[name]); }) ||
                      (result.items.size() <= kSmallObject && RE2::FullMatch(result["status"].text, *kFailed));
  return failed ? std::optional(Compact(result, kErrorBytes)) : std::nullopt;
}

std::optional<std::string> FindFailure(absl::string_view result) {
  static const LazyRE2 kOpening = {
      R"((?i)^(?:<\w*error\w*>|\w*(?:error|exception)(?: \d+)?[:：]|fatal:|failed\b|traceback \(|错误[:：]|失败))"};
  static const LazyRE2 kExit = {R"((?im)^(?:\w+ )?exit(?:ed with)? (?:code|status):? -?[1-9]\d*$)"};
  const auto exits = [](absl::string_view end) { return Matches(end, kExit); };
  const absl::string_view start = Prefix(result, kEndBytes);
  if (!Matches(start, kOpening) && !exits(start) &&
      !exits(result.substr(CharacterStart(result, result.size() - start.size())))) {
    return std::nullopt;
  }
  return ErrorLines(result);
}

std::string ErrorLines(absl::string_view result) {
  const std::vector<absl::string_view> lines = Lines(result);
  if (lines.empty()) return std::string(kEmptyOutcome);
  std::set<size_t> chosen;
  for (size_t i = 0; i < lines.size() && chosen.size() < kMostTests; ++i) {
    if (NamesFailedTest(lines[i])) chosen.insert(i);
  }
  auto error = std::ranges::find_if(lines, StatesError);
  // A test's own message is indented under its verdict.
  if (const size_t under = chosen.empty() ? lines.size() : *chosen.begin() + 1;
      under < lines.size() && absl::StartsWith(lines[under], "  ")) {
    error = lines.begin() + static_cast<std::ptrdiff_t>(under);
  }
  if (error == lines.end() && chosen.empty()) error = std::ranges::find_if(lines, MentionsError);
  if (error != lines.end() || chosen.empty())
    chosen.insert(error != lines.end() ? error - lines.begin() : std::ssize(lines) - 1);
  return Excerpt(lines, chosen);
}

std::string EndLines(absl::string_view result) {
  constexpr size_t kBytes = 90;
  const std::vector<absl::string_view> lines = Lines(result);
  return lines.empty() ? std::string(kEmptyOutcome) : Excerpt(lines, {0, lines.size() - 1}, kBytes);
}

bool EndsInFailure(absl::string_view result) {
  const std::vector<absl::string_view> lines = Lines(result);
  const auto last = absl::MakeConstSpan(lines).last(std::min(lines.size(), kLastLines));
  return std::ranges::any_of(last, [](absl::string_view line) { return HasCue(line, Cue::kFailedTotal); });
}

std::optional<ProgramOutput> UnwrapOutput(absl::string_view result) {
  static const LazyRE2 kTagged = {R"(^\s*<(?:returncode|exit_code)>(-?\d+)</\w+>\s*(?:<output>\r?\n?)?)"};
  static const LazyRE2 kHeaded = {
      R"((?i)^(?:[\w ]+: .*\n){0,3}(?:process )?exit(?:ed with)? code:? (-?\d+)\n(?:[\w ]+: .*\n){0,3}output:\n?)"};
  if (absl::StartsWith(result, "{")) return UnwrapJson(Json::Parse(result).value_or(Json{}));
  re2::StringPiece rest(result.data(), result.size());
  int code = 0;
  if (!RE2::Consume(&rest, *kTagged, &code) && !RE2::Consume(&rest, *kHeaded, &code)) return std::nullopt;
  const absl::string_view text = absl::StripTrailingAsciiWhitespace({rest.data(), rest.size()});
  return ProgramOutput{std::string(absl::StripSuffix(text, "</output>")), code != 0};
}

std::string FailureLines(absl::string_view result, bool is_error) {
  const std::optional<ProgramOutput> output = UnwrapOutput(result);
  const absl::string_view text = absl::StripAsciiWhitespace(output ? output->text : result);
  const bool failed = is_error || (output ? output->failed : FindFailure(text).has_value()) || EndsInFailure(text);
  return failed ? ErrorLines(text) : "";
}

}  // namespace contextd
