#include "service/http/proxy/caller.h"

#include <openssl/hmac.h>
#include <openssl/rand.h>

#include <array>

#include "absl/strings/escaping.h"
#include "base/status.h"
#include "re2/re2.h"
#include "service/engine/checks.h"
#include "service/engine/proxy/client_body.h"

namespace contextd {
namespace {

std::string CredentialOf(const HttpRequest& head) {
  static const LazyRE2 kInQuery = {"[?&]key=([^&]*)"};
  std::string credential;
  RE2::PartialMatch(head.target, *kInQuery, &credential);
  for (const char* name : {"Authorization", "x-api-key", "x-goog-api-key", "api-key"})
    absl::StrAppend(&credential, "\n", head.Header(name));
  return credential;
}

}  // namespace

absl::StatusOr<std::string> Callers::Hash(const CallContext& call, Exchanges& exchanges, const std::string& text) {
  constexpr size_t kKeptBytes = 12;
  std::array<unsigned char, 32> bytes{};
  std::string secret;
  if (const absl::MutexLock lock(&mutex_); !secret_.empty()) secret = secret_;
  if (secret.empty()) {
    if (RAND_bytes(bytes.data(), bytes.size()) != 1) return absl::InternalError("cannot draw a secret");
    ASSIGN_OR_RETURN(secret, exchanges.Secret(call, std::string(bytes.begin(), bytes.end())));
    const absl::MutexLock lock(&mutex_);
    secret_ = secret;
  }
  HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()),
       reinterpret_cast<const unsigned char*>(text.data()), text.size(), bytes.data(), nullptr);
  return absl::BytesToHexString(std::string(bytes.begin(), bytes.begin() + kKeptBytes));
}

absl::Status Callers::Identify(const CallContext& call, Exchanges& exchanges, const HttpRequest& head,
                               ClientCall& given) {
  given.session = std::string(head.Header("x-contextd-session"));
  given.agent_id = std::string(head.Header("x-contextd-agent"));
  given.user = std::string(head.Header("x-contextd-user"));
  if (given.user.empty()) given.user = UserOf(given.body);
  given.anonymous = given.user.empty();
  if (CheckId(given.user, "").ok()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string hash, Hash(call, exchanges, given.anonymous ? CredentialOf(head) : given.user));
  given.user = absl::StrCat(given.anonymous ? "key-" : "user-", hash);
  return absl::OkStatus();
}

}  // namespace contextd
