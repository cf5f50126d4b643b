#include "service/http/proxy/reply_reader.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace contextd {

std::optional<bool> OpensJson(absl::string_view bytes) {
  const absl::string_view text = absl::StripLeadingAsciiWhitespace(bytes);
  return text.empty() ? std::nullopt : std::optional(text.front() == '{' || text.front() == '[');
}

void ReplyReader::Feed(absl::string_view bytes) {
  bytes_ += bytes.size();
  if (bytes_ > kLargestReply) return;
  if (!is_json_) is_json_ = OpensJson(bytes);
  if (is_json_.value_or(false)) return absl::StrAppend(&json_, bytes);
  events_.Feed(bytes, [&](absl::string_view data) {
    if (const absl::StatusOr<Json> chunk = Json::Parse(data); chunk.ok()) collector_.Add(*chunk);
  });
}

ReplyReader::Reply ReplyReader::Finish() && {
  if (bytes_ > kLargestReply) return {};
  Json json = json_.empty() ? Json{} : Json::Parse(json_).value_or(Json{});
  if (json.is_object()) return {std::move(json), true};
  // Without alt=sse, Gemini streams an array.
  for (const Json& chunk : json.items) collector_.Add(chunk);
  const bool complete = collector_.complete();
  return {std::move(collector_).Finish(), complete};
}

}  // namespace contextd
