#include "base/http.h"

#include <curl/curl.h>

#include <cstdlib>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "base/status.h"

namespace contextd {
namespace {

constexpr size_t kLargestReply = 32 << 20;

size_t Receive(const char* bytes, size_t /*one*/, size_t size, void* body) {
  auto& text = *static_cast<std::string*>(body);
  return text.append(bytes, size).size() > kLargestReply ? 0 : size;
}

int Progress(void* cancelled, curl_off_t /*unused*/, curl_off_t /*unused*/, curl_off_t /*unused*/,
             curl_off_t /*unused*/) {
  return (*static_cast<absl::FunctionRef<bool()>*>(cancelled))() ? 1 : 0;
}

std::string Part(CURLU* url, CURLUPart which) {
  char* text = nullptr;
  curl_url_get(url, which, &text, 0);
  const std::unique_ptr<char, decltype(&curl_free)> owned(text, curl_free);
  return text == nullptr ? "" : text;
}

std::optional<absl::Duration> RetryAfter(CURL* curl) {
  curl_header* header = nullptr;
  if (double milliseconds = 0; curl_easy_header(curl, "retry-after-ms", 0, CURLH_HEADER, -1, &header) == CURLHE_OK &&
                               absl::SimpleAtod(header->value, &milliseconds) && milliseconds >= 0) {
    return absl::Milliseconds(milliseconds);
  }
  curl_off_t seconds = 0;
  curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &seconds);
  return seconds > 0 ? std::optional(absl::Seconds(seconds)) : std::nullopt;
}

}  // namespace

absl::StatusOr<std::unique_ptr<HttpClient>> HttpClient::Create(const std::string& url, absl::string_view path) {
  static const CURLcode kStarted = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (kStarted != CURLE_OK) return absl::InternalError(curl_easy_strerror(kStarted));
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0);
  if (const std::string scheme = Part(parsed.get(), CURLUPART_SCHEME); scheme != "http" && scheme != "https")
    return Invalid("must be an http or https URL, such as http://127.0.0.1:8080/v1");
  const std::string given = Part(parsed.get(), CURLUPART_PATH);
  const std::string whole = absl::StrCat(absl::StripSuffix(absl::StripSuffix(given, "/"), path), path);
  curl_url_set(parsed.get(), CURLUPART_PATH, whole.c_str(), 0);
  auto client = std::make_unique<HttpClient>();
  client->url_ = Part(parsed.get(), CURLUPART_URL);
  return client;
}

absl::StatusOr<HttpClient::Reply> HttpClient::Post(const std::string& body, const std::string& key,
                                                   absl::Duration timeout, absl::FunctionRef<bool()> cancelled) const {
  std::shared_ptr<void> handle;
  if (const absl::MutexLock lock(&mutex_); !idle_.empty()) {
    handle = std::move(idle_.back());
    idle_.pop_back();
  }
  if (!handle) handle.reset(curl_easy_init(), curl_easy_cleanup);
  CURL* curl = handle.get();
  if (const char* authorities = std::getenv("SSL_CERT_FILE")) curl_easy_setopt(curl, CURLOPT_CAINFO, authorities);
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(
      curl_slist_append(nullptr, "Content-Type: application/json"), curl_slist_free_all);
  curl_slist_append(headers.get(), "Expect:");
  if (!key.empty()) curl_slist_append(headers.get(), ("Authorization: Bearer " + key).c_str());
  Reply reply;
  const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(curl, option, value); };
  set(CURLOPT_URL, url_.c_str());
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_QUICK_EXIT, 1L);  // Or a slow name server would outlast the timeout.
  set(CURLOPT_TIMEOUT_MS, std::max<int64_t>(absl::ToInt64Milliseconds(timeout), 1));
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
  set(CURLOPT_POSTFIELDS, body.data());
  set(CURLOPT_WRITEFUNCTION, &Receive);
  set(CURLOPT_WRITEDATA, &reply.body);
  set(CURLOPT_NOPROGRESS, 0L);
  set(CURLOPT_XFERINFOFUNCTION, &Progress);
  set(CURLOPT_XFERINFODATA, &cancelled);

  const CURLcode result = curl_easy_perform(curl);
  if (result == CURLE_OPERATION_TIMEDOUT)
    return absl::DeadlineExceededError(
        absl::StrCat("no reply in ", Grouped(absl::ToInt64Milliseconds(timeout)), " ms"));
  if (result == CURLE_ABORTED_BY_CALLBACK) return absl::CancelledError("no longer needed");
  if (result == CURLE_WRITE_ERROR) return absl::UnavailableError("the reply is over 32 MB");
  if (result != CURLE_OK) return absl::UnavailableError(curl_easy_strerror(result));
  int64_t status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  reply.status = static_cast<int>(status);
  reply.retry_after = RetryAfter(curl);
  const absl::MutexLock lock(&mutex_);
  idle_.push_back(std::move(handle));
  return reply;
}

}  // namespace contextd
