#include "service/http/message.h"

#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace contextd {

absl::string_view FindHeader(const Headers& headers, absl::string_view name) {
  for (const auto& [key, value] : headers) {
    if (absl::EqualsIgnoreCase(key, name)) return value;
  }
  return "";
}

void EraseHeader(absl::string_view name, Headers& headers) {
  std::erase_if(headers, [&](const auto& header) { return absl::EqualsIgnoreCase(header.first, name); });
}

std::string HttpRequest::OwnAuthorization() const {
  const absl::string_view key = Header("x-contextd-key");
  return key.empty() ? "" : absl::StrCat("Bearer ", key);
}

int HttpStatusOf(absl::StatusCode code) {
  static constexpr auto kByCode =
      std::to_array({200, 499, 500, 400, 504, 404, 409, 403, 429, 400, 409, 400, 501, 500, 503, 500, 401});
  return kByCode.at(static_cast<size_t>(code));
}

void Responder::Send(HttpReply reply) {
  reply.headers.emplace_back("Content-Length", absl::StrCat(reply.body.size()));
  Start(reply.status, reply.headers);
  Write(reply.body);
  Finish();
}

}  // namespace contextd
