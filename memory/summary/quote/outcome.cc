#include "memory/summary/quote/outcome.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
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

bool IsSet(const Json& value) {
  return IsScalar(value) ? !value.text.empty() && value.text != "false" && value.text != "0" : !value.items.empty();
}

bool ReportsError(absl::string_view line) {
  static const LazyRE2 kNone = {R"((?i)\b(?:0|no) (?:errors?|fail\w*))"};
  return HasCue(line, Cue::kErrorLine) && !RE2::PartialMatch({line.data(), line.size()}, *kNone);
}

// With a mark on each side where there is more.
std::string Excerpt(absl::string_view line, absl::string_view whole) {
  std::string text = FirstWords(line, kErrorBytes);
  if (line.data() + line.size() < whole.data() + whole.size() && !absl::EndsWith(text, "…")) text += " …";
  return line.data() > whole.data() ? "… " + text : text;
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
                      result["isError"].text == "true" || IsSet(result["exit_code"]) || IsSet(result["returncode"]) ||
                      (result.items.size() <= kSmallObject && RE2::FullMatch(result["status"].text, *kFailed));
  return failed ? std::optional(Compact(result, kErrorBytes)) : std::nullopt;
}

std::optional<std::string> FindFailure(absl::string_view result) {
  static const LazyRE2 kOpening = {
      R"((?i)^(?:<\w*error\w*>|\w*(?:error|exception)(?: \d+)?[:：]|fatal:|failed\b|traceback \(|错误[:：]|失败))"};
  static const LazyRE2 kExit = {R"((?im)^(?:\w+ )?exit(?:ed with)? (?:code|status):? -?[1-9]\d*$)"};
  const auto exits = [](absl::string_view end) { return RE2::PartialMatch({end.data(), end.size()}, *kExit); };
  const absl::string_view start = Prefix(result, kEndBytes);
  if (!RE2::PartialMatch({start.data(), start.size()}, *kOpening) && !exits(start) &&
      !exits(result.substr(CharacterStart(result, result.size() - start.size())))) {
    return std::nullopt;
  }
  return FirstErrorLine(result);
}

std::string FirstErrorLine(absl::string_view result) {
  const std::vector<absl::string_view> lines = Lines(result);
  if (lines.empty()) return "[empty]";
  // The line that opens a traceback names no cause, and its indented lines are source.
  const auto error = std::ranges::find_if(lines, [](absl::string_view line) {
    return ReportsError(line) && !absl::StartsWith(line, "Traceback") && !absl::StartsWith(line, "    ");
  });
  return Excerpt(error != lines.end() ? *error : lines.front(), result);
}

std::string LastErrorLine(absl::string_view result) {
  const std::vector<absl::string_view> lines = Lines(result);
  for (size_t i = lines.size() - std::min(lines.size(), kLastLines); i < lines.size(); ++i) {
    if (HasCue(lines[i], Cue::kFailedTotal)) return Excerpt(lines[i], result);
  }
  return "";
}

}  // namespace contextd
