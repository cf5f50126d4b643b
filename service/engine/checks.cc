#include "service/engine/checks.h"

#include <google/protobuf/util/time_util.h>

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/time_zone.h"
#include "base/unicode.h"
#include "memory/session/message.h"
#include "service/formats/format.h"

namespace contextd {
namespace {

constexpr int kDefaultPage = 100;
constexpr int kLargestPage = 1000;
constexpr absl::string_view kTokenMark = "after";

}  // namespace

absl::Status CheckId(absl::string_view id, absl::string_view field) {
  return id.empty() ? Invalid(field, ": is required") : CheckOptionalId(id, field);
}

absl::Status CheckOptionalId(absl::string_view id, absl::string_view field) {
  RETURN_IF_ERROR(CheckSize(id.size(), kLongestId, field));
  if (std::ranges::any_of(id, absl::ascii_iscntrl)) return Invalid(field, ": must not hold control characters");
  return absl::OkStatus();
}

absl::Status CheckSize(size_t bytes, size_t most, absl::string_view field) {
  if (bytes <= most) return absl::OkStatus();
  return Invalid(field, ": is ", Grouped(static_cast<int64_t>(bytes)), " bytes long; the limit is ",
                 Grouped(static_cast<int64_t>(most)));
}

absl::Status CheckMetadata(const google::protobuf::Map<std::string, std::string>& metadata, absl::string_view field) {
  size_t bytes = 0;
  for (const auto& [key, value] : metadata) bytes += key.size() + value.size();
  return CheckSize(bytes, kLongestLabel, field);
}

absl::Status CheckTime(const google::protobuf::Timestamp& time, absl::string_view field) {
  using google::protobuf::util::TimeUtil;
  if (time.seconds() < TimeUtil::kTimestampMinSeconds || time.seconds() > TimeUtil::kTimestampMaxSeconds ||
      time.nanos() < 0 || time.nanos() > 999'999'999) {
    return Invalid(field, ": is not a time in the years 1 to 9999; are its seconds really milliseconds?");
  }
  return absl::OkStatus();
}

absl::Status CheckTarget(const std::string& model, v1::Format format) {
  RETURN_IF_ERROR(CheckFormat(format, "format"));
  return format == v1::FORMAT_UNSPECIFIED ? CheckOptionalId(model, "model") : CheckId(model, "model");
}

absl::Status CheckZone(const std::string& name, absl::string_view field) {
  if (name.empty() || FindZone(name)) return absl::OkStatus();
  return Invalid(field, R"(: must be a name such as "Asia/Shanghai", or an offset such as "+08:00")");
}

absl::Status CheckForgetting(const v1::ForgetSubjectRequest& request) {
  // One letter would take nearly everything.
  constexpr size_t kLeastWords = 2;
  if (IsBlank(request.subject()) == request.words().empty()) return Invalid("set subject or words, and not both");
  if (!request.words().empty() && CountCharacters(absl::StripAsciiWhitespace(request.words())) < kLeastWords)
    return Invalid("words: must have at least 2 characters");
  return CheckSize(request.subject().size() + request.words().size(), kLongestLabel,
                   request.words().empty() ? "subject" : "words");
}

absl::Status CheckAssembleRequest(const v1::AssembleContextRequest& request) {
  constexpr int kMostUnloggedTokens = 100'000'000;
  RETURN_IF_ERROR(CheckTarget(request.model(), request.format()));
  if (!v1::RecallMode_IsValid(request.recall())) return Invalid("recall: ", request.recall(), " is not a mode");
  RETURN_IF_ERROR(CheckMetadata(request.knowledge_filter(), "knowledge_filter"));
  RETURN_IF_ERROR(CheckOptionalId(request.stage(), "stage"));
  if (const int unlogged = request.rehearsal().unlogged_tokens(); unlogged < 0 || unlogged > kMostUnloggedTokens)
    return Invalid("rehearsal.unlogged_tokens: must be from 0 to ", Grouped(kMostUnloggedTokens));
  if (request.documents_size() > kMostDocuments) return Invalid("documents: more than ", Grouped(kMostDocuments));
  for (int i = 0; i < request.documents_size(); ++i) {
    RETURN_IF_ERROR(CheckOptionalId(request.documents(i).id(), absl::StrCat("documents[", i, "].id")));
    if (!std::isfinite(request.documents(i).score()))
      return Invalid("documents[", i, "].score: must be a finite number");
  }
  return absl::OkStatus();
}

absl::StatusOr<int> ReadDays(int days) {
  constexpr int kUsualDays = 30;
  constexpr int kMostDays = 3660;
  if (days < 0 || days > kMostDays) return Invalid("days: must be from 0 to ", Grouped(kMostDays));
  return days == 0 ? kUsualDays : days;
}

absl::StatusOr<Page> ReadPage(int page_size, absl::string_view page_token, size_t key_parts) {
  if (page_size < 0) return Invalid("page_size: must not be negative");
  Page page{page_size == 0 ? kDefaultPage : std::min(page_size, kLargestPage), std::vector<std::string>(key_parts)};
  if (page_token.empty()) return page;
  std::string joined;
  if (absl::WebSafeBase64Unescape(page_token, &joined)) page.after = absl::StrSplit(joined, '\n');
  if (page.after.size() != key_parts + 1 || page.after.front() != kTokenMark) {
    return Invalid("page_token: is not the next_page_token of an earlier reply");
  }
  page.after.erase(page.after.begin());
  return page;
}

std::string PageToken(const std::vector<std::string>& after) {
  return absl::WebSafeBase64Escape(absl::StrCat(kTokenMark, "\n", absl::StrJoin(after, "\n")));
}

}  // namespace contextd
