#include "service/http/proxy/restated_reply.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/json.h"
#include "service/formats/usage.h"
#include "service/http/proxy/reply_reader.h"

namespace contextd {

std::string RestatedReply::Restated(absl::string_view json) {
  Json parsed = absl::StrContains(json, "\"usage") ? Json::Parse(json).value_or(Json{}) : Json{};
  bool any = false;
  for (Json& chunk : parsed.is_array() ? absl::MakeSpan(parsed.items) : absl::MakeSpan(&parsed, 1)) {
    const std::optional<int> billed = AddCachedInput(unsent_tokens_, chunk);
    if (billed) billed_ = billed;
    any |= billed.has_value();
  }
  return any ? absl::StrCat(json.substr(0, parsed.begin), parsed.Dump(), json.substr(parsed.end)) : std::string(json);
}

std::string RestatedReply::RestatedLine(absl::string_view line) {
  return absl::ConsumePrefix(&line, "data:") ? "data:" + Restated(line) : std::string(line);
}

std::string RestatedReply::Feed(absl::string_view bytes) {
  if (!is_json_) is_json_ = OpensJson(bytes);
  std::string out;
  for (size_t end = 0; !is_json_.value_or(true) && (end = bytes.find('\n')) != absl::string_view::npos;
       bytes.remove_prefix(end + 1))
    out += RestatedLine(absl::StrCat(std::exchange(held_, {}), bytes.substr(0, end + 1)));
  absl::StrAppend(&held_, bytes);
  if (held_.size() <= kLargestReply) return out;
  out += held_;
  held_.clear();
  return out;
}

std::string RestatedReply::Finish() {
  const std::string rest = std::exchange(held_, {});
  return is_json_.value_or(false) ? Restated(rest) : RestatedLine(rest);
}

}  // namespace contextd
