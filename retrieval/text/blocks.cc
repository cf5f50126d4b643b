#include "retrieval/text/blocks.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace contextd {
namespace {

constexpr auto kTags =
    std::to_array<absl::string_view>({"summary>", "memory>", "documents>", "session_context>", "turn_context>", "task>",
                                      "instruction>", "late_result>", "rules>", "examples>", "plan>", "excerpts>"});

bool IsTag(absl::string_view after_bracket, Label within) {
  const absl::string_view name = absl::StripPrefix(after_bracket, "/");
  if (within == Label::kExcerpts && absl::StartsWith(name, kTags.front())) return false;
  return std::ranges::any_of(kTags, [&](absl::string_view tag) { return absl::StartsWith(name, tag); });
}

}  // namespace

std::string Disarmed(Label label, absl::string_view text) {
  std::string disarmed;
  for (size_t bracket = 0; (bracket = text.find('<')) != absl::string_view::npos; text.remove_prefix(bracket + 1)) {
    absl::StrAppend(&disarmed, text.substr(0, bracket), IsTag(text.substr(bracket + 1), label) ? "&lt;" : "<");
  }
  absl::StrAppend(&disarmed, text);
  return disarmed;
}

std::string Block(Label label, absl::string_view text) {
  const absl::string_view tag = kTags[static_cast<size_t>(label)];
  return absl::StrCat("<", tag, "\n", Disarmed(label, text), "\n</", tag);
}

std::optional<Label> LabelOf(absl::string_view text) {
  if (!absl::ConsumePrefix(&text, "<")) return std::nullopt;
  const auto* tag = std::ranges::find_if(kTags, [&](absl::string_view each) { return absl::StartsWith(text, each); });
  return tag == kTags.end() ? std::nullopt : std::optional(static_cast<Label>(tag - kTags.begin()));
}

size_t LeadingBlock(absl::string_view text, absl::string_view newline) {
  const std::optional<Label> label = LabelOf(text);
  if (!label) return 0;
  // Excerpts and the summary after them are one block.
  const std::string close = absl::StrCat(newline, "</", kTags[static_cast<size_t>(*label)], newline, newline);
  size_t end = text.find(close);
  if (end != absl::string_view::npos) return end + close.size() - (2 * newline.size());
  const std::string both = absl::StrCat(newline, "</summary>", newline, newline);
  end = label == Label::kExcerpts ? text.find(both, text.find("</excerpts>")) : end;
  return end == absl::string_view::npos ? 0 : end + both.size() - (2 * newline.size());
}

std::string Fenced(absl::string_view text) {
  if (text.find_first_of("\r\n") == absl::string_view::npos) return std::string(text);
  size_t longest = 2;
  size_t run = 0;
  for (const char c : text) longest = std::max(longest, run = c == '"' ? run + 1 : 0);
  const std::string fence(longest + 1, '"');
  return absl::StrCat(fence, absl::StartsWith(text, "\"") ? " " : "", text, absl::EndsWith(text, "\"") ? " " : "",
                      fence);
}

std::string OneLine(absl::string_view text) {
  std::string line(text);
  std::ranges::replace_if(line, absl::ascii_iscntrl, ' ');
  absl::RemoveExtraAsciiWhitespace(&line);
  return line;
}

}  // namespace contextd
