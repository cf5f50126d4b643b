#include "service/http/proxy/client_reply.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "service/http/proxy/routes.h"

namespace contextd {

ClientReply::ClientReply(Responder& client, v1::Format format, int status, Headers headers, const Exchange* edited)
    : client_(client), status_(status) {
  if (edited != nullptr && !edited->built_in_tools.empty()) joined_.emplace(format, edited->built_in_tools);
  if (edited != nullptr && edited->unsent_tokens > 0) {
    restated_.emplace(edited->unsent_tokens);
    client.standing_headers.emplace_back("x-contextd-unsent-tokens", absl::StrCat(edited->unsent_tokens));
  }
  if (joined_ || restated_ || !FindHeader(headers, "Transfer-Encoding").empty()) EraseHeader("Content-Length", headers);
  headers_ = Forwarded(headers);
  // A whole reply's headers wait for its bill.
  if (!restated_ || !absl::StrContains(FindHeader(headers, "Content-Type"), "json")) Start();
}

void ClientReply::Start() {
  std::optional<Headers> headers = std::exchange(headers_, std::nullopt);
  if (!headers) return;
  if (const std::optional<int> billed = restated_ ? restated_->billed() : std::nullopt)
    headers->emplace_back("x-contextd-billed-tokens", absl::StrCat(*billed));
  client_.Start(status_, *std::move(headers));
}

void ClientReply::Pass(absl::string_view bytes) {
  if (bytes.empty()) return;
  Start();
  client_.Write(bytes);
}

void ClientReply::Write(absl::string_view bytes) {
  std::string changed;
  if (joined_) bytes = changed = joined_->Feed(bytes);
  if (restated_) bytes = changed = restated_->Feed(bytes);
  Pass(bytes);
}

ClientReply::Next ClientReply::EndRound(bool whole) {
  whole_ = whole && !(joined_ && joined_->is_too_large());
  if (!joined_ || !whole_) return Next::kFinish;
  closing_ = joined_->EndRound();
  if (restated_) closing_ = restated_->Feed(closing_);
  if (!joined_->goes_on()) return Next::kStoreAndFinish;
  Pass(std::exchange(closing_, {}));
  return Next::kRound;
}

void ClientReply::Finish() {
  Pass(closing_);
  if (restated_) Pass(restated_->Finish());
  Start();
  whole_ ? client_.Finish() : client_.Abort();
}

}  // namespace contextd
