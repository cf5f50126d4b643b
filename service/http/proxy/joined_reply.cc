#include "service/http/proxy/joined_reply.h"

#include "absl/strings/str_cat.h"
#include "service/http/proxy/reply_reader.h"

namespace contextd {

bool JoinedReply::is_too_large() const { return bytes_ > kLargestReply; }

void JoinedReply::Add(const Json& chunk, std::string& out) {
  if (is_json_.value_or(false))
    return absl::StrAppend(&out, !in_array_ ? "" : std::exchange(opened_, true) ? "," : "[", chunk.Dump());
  const std::string& name = chunk["type"].text;
  if (!name.empty() && name.find_first_of("\r\n") == std::string::npos) absl::StrAppend(&out, "event: ", name, "\n");
  absl::StrAppend(&out, "data: ", chunk.Dump(), "\n\n");
}

std::string JoinedReply::Feed(absl::string_view bytes) {
  std::string out;
  bytes_ += bytes.size();
  if (!is_json_) is_json_ = OpensJson(bytes);
  if (is_too_large()) return out;
  if (is_json_.value_or(false)) {
    absl::StrAppend(&json_, bytes);
    return out;
  }
  events_.Feed(bytes, [&](absl::string_view data) {
    absl::StatusOr<Json> chunk = Json::Parse(data);
    if (!chunk.ok() || !chunk->is_object()) return;
    if (const std::optional<Json> shown = joiner_.Filter(*std::move(chunk))) Add(*shown, out);
  });
  return out;
}

std::string JoinedReply::EndRound() {
  std::string out;
  Json json = Json::Parse(std::exchange(json_, {})).value_or(Json{});
  in_array_ = json.is_array();
  if (in_array_) {
    for (Json& chunk : json.items) {
      if (const std::optional<Json> shown = joiner_.Filter(std::move(chunk))) Add(*shown, out);
    }
  } else if (json.is_object()) {
    joiner_.AddWhole(std::move(json));
  }
  goes_on_ = joiner_.goes_on();
  if (goes_on_) {
    joiner_.BeginRound();
    bytes_ = 0;
    return out;
  }
  for (const Json& held : joiner_.Finish()) Add(held, out);
  if (in_array_) out += opened_ ? "]" : "[]";
  if (format_ == v1::FORMAT_OPENAI_CHAT && !is_json_.value_or(false)) out += "data: [DONE]\n\n";
  return out;
}

}  // namespace contextd
