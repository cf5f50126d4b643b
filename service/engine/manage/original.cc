#include "service/engine/manage/original.h"

#include <re2/re2.h>

#include <array>
#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/json.h"
#include "base/status.h"
#include "base/unicode.h"
#include "memory/session/message.h"
#include "retrieval/text/sentences.h"
#include "service/engine/checks.h"

namespace contextd {
namespace {

absl::StatusOr<std::string> SelectLines(const std::vector<absl::string_view>& lines, const v1::LineRange& range) {
  if (range.first() < 1 || (range.last() != 0 && range.last() < range.first())) {
    return Invalid("lines: first must be 1 or more, and last 0 or not before it");
  }
  if (range.first() > std::ssize(lines))
    return absl::OutOfRangeError(absl::StrCat("lines.first: the text has ", lines.size(), " lines"));
  const size_t last = range.last() == 0 ? lines.size() : std::min<size_t>(range.last(), lines.size());
  return std::string(Spanning(lines[range.first() - 1], lines[last - 1]));
}

absl::StatusOr<std::string> SelectPhrase(const std::vector<absl::string_view>& lines, const std::string& phrase) {
  constexpr size_t kAround = 3;
  constexpr size_t kLongestPhrase = 1024;
  // A minified text is one line, of which only the part near the phrase is of use.
  constexpr size_t kLineBytes = 600;
  if (phrase.empty()) return Invalid("find: is empty");
  RETURN_IF_ERROR(CheckSize(phrase.size(), kLongestPhrase, "find"));
  const RE2 pattern(absl::StrCat("(?i)(", RE2::QuoteMeta(phrase), ")"));
  std::map<size_t, absl::string_view> shown;
  for (size_t at = 0; at < lines.size(); ++at) {
    re2::StringPiece match;
    if (!RE2::PartialMatch({lines[at].data(), lines[at].size()}, pattern, &match)) continue;
    for (size_t near = at - std::min(at, kAround); near <= at + kAround && near < lines.size(); ++near) {
      shown.try_emplace(near, Prefix(lines[near], kLineBytes));
    }
    const size_t offset = match.data() - lines[at].data();
    const size_t start = CharacterStart(lines[at], offset - std::min(offset, kLineBytes / 2));
    shown[at] = Prefix(lines[at].substr(start), kLineBytes + match.size());
  }
  if (shown.empty()) return absl::NotFoundError("find: no line holds it");
  std::string text;
  for (const auto& [at, part] : shown) {
    absl::StrAppend(&text, at + 1, ": ", part.data() > lines[at].data() ? "…" : "", part,
                    part.end() < lines[at].end() ? "…" : "", "\n");
  }
  return text;
}

absl::StatusOr<std::string> SelectPath(absl::string_view text, absl::string_view path) {
  static const LazyRE2 kStep = {R"re(\["([^"]*)"\]|\['([^']*)'\]|\[(\d+)\]|\.?([^.\[\]]+))re"};
  const absl::StatusOr<Json> json = Json::Parse(text);
  if (!json.ok()) return absl::FailedPreconditionError("json_path: the text is not JSON; select lines instead");
  const Json* value = &*json;
  const absl::string_view steps = absl::StripPrefix(path, "$");
  for (re2::StringPiece rest(steps.data(), steps.size()); !rest.empty();) {
    std::array<std::string, 4> spellings;
    if (!RE2::Consume(&rest, *kStep, &spellings.at(0), &spellings.at(1), &spellings.at(2), &spellings.at(3))) {
      return Invalid("json_path: expected a path such as $.items[3].price");
    }
    const std::string step = absl::StrCat(spellings[0], spellings[1], spellings[2], spellings[3]);
    size_t index = std::ranges::find(value->items, step, &Json::key) - value->items.begin();
    if ((value->is_array() && !absl::SimpleAtoi(step, &index)) || index >= value->items.size()) {
      return absl::NotFoundError(absl::StrCat("json_path: nothing is at ", path.substr(0, path.size() - rest.size())));
    }
    value = &value->items[index];
  }
  return value->Dump();
}

}  // namespace

absl::StatusOr<v1::GetOriginalResponse> SelectOriginal(const v1::Message& message,
                                                       const v1::GetOriginalRequest& request) {
  if (request.has_call_index() && (request.call_index() < 0 || request.call_index() >= message.tool_calls_size())) {
    return absl::OutOfRangeError(absl::StrCat("call_index: the message has ", message.tool_calls_size(), " calls"));
  }
  const std::string text =
      request.has_call_index() ? message.tool_calls(request.call_index()).arguments_json() : TextOf(message);
  const std::vector<absl::string_view> lines = Lines(text);
  v1::GetOriginalResponse reply;
  reply.set_total_lines(static_cast<int>(lines.size()));
  if (request.has_lines()) {
    ASSIGN_OR_RETURN(*reply.mutable_text(), SelectLines(lines, request.lines()));
  } else if (request.has_find()) {
    ASSIGN_OR_RETURN(*reply.mutable_text(), SelectPhrase(lines, request.find()));
  } else if (request.has_json_path()) {
    ASSIGN_OR_RETURN(*reply.mutable_text(), SelectPath(text, request.json_path()));
  } else {
    reply.set_text(text);
    for (const v1::Part& part : message.parts()) {
      if (part.has_image() || part.has_opaque()) *reply.add_attachments() = part;
    }
    if (!request.has_call_index()) *reply.mutable_tool_calls() = message.tool_calls();
  }
  return reply;
}

}  // namespace contextd
