#include "service/http/proxy/caller.h"

#include <openssl/hmac.h>
#include <openssl/rand.h>

#include <array>

#include "absl/strings/escaping.h"
#include "base/matches.h"
#include "base/status.h"
#include "base/unicode.h"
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

struct Named {
  std::string user;
  std::string session;
};

// Claude Code's field has its session's id beside its device's: as JSON or, in older releases, joined.
Named NamedIn(const Json& body) {
  static const LazyRE2 kJoined = {R"((user_\w+?)_account_.*_session_([\w-]+))"};
  Named named;
  for (const Json* user : {&body["metadata"]["user_id"], &body["safety_identifier"], &body["user"]}) {
    if (!user->text.empty()) named.user = user->text;
  }
  const Json fields = named.user.starts_with('{') ? Json::Parse(named.user).value_or(Json{}) : Json{};
  if (fields["device_id"].is_string()) return {fields["device_id"].text, fields["session_id"].text};
  Named joined;
  return RE2::FullMatch(named.user, *kJoined, &joined.user, &joined.session) ? joined : named;
}

// Each of Codex's sub-agents has a thread of its own.
std::string SessionIn(const HttpRequest& head) {
  for (const char* name : {"x-claude-code-session-id", "thread-id", "session-id", "session_id", "x-session-id"}) {
    if (!head.Header(name).empty()) return std::string(head.Header(name));
  }
  return "";
}

// Coding agents mark a sub-agent's calls, and offer tools in every call that answers a person.
bool IsAside(const HttpRequest& head, const Json& body) {
  const auto has = [&](const char* name) { return !head.Header(name).empty(); };
  if (std::ranges::any_of(std::array{"x-claude-code-agent-id", "x-openai-subagent", "x-parent-session-id"}, has))
    return true;
  static const LazyRE2 kCodingAgent = {"^(?:claude-cli|opencode|GeminiCLI)/"};
  return body["tools"].items.empty() && Matches(head.Header("User-Agent"), kCodingAgent);
}

bool IsId(const std::string& text) { return IsUtf8(text) && CheckId(text, "").ok(); }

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

absl::Status Callers::Identify(const CallContext& call, Exchanges& exchanges, const HttpRequest& head, const Json& body,
                               ClientCall& given) {
  const Named named = NamedIn(body);
  given.agent_id = std::string(head.Header("x-contextd-agent"));
  given.session = std::string(head.Header("x-contextd-session"));
  for (const std::string& session : {SessionIn(head), named.session}) {
    if (given.session.empty() && IsId(session)) given.session = session;
  }
  given.scope = std::string(head.Header("x-contextd-scope"));
  given.space = std::string(head.Header("x-contextd-space"));
  given.time_zone = std::string(head.Header("x-contextd-time-zone"));
  given.aside = IsAside(head, body);
  given.user = std::string(head.Header("x-contextd-user"));
  given.known = !given.user.empty()  ? ClientCall::Known::kByName
                : named.user.empty() ? ClientCall::Known::kByKey
                                     : ClientCall::Known::kByBody;
  if (given.user.empty()) {
    ASSIGN_OR_RETURN(const std::string key, Hash(call, exchanges, CredentialOf(head)));
    given.user = absl::StrCat("key-", key, named.user.empty() ? "" : ":", named.user);
  }
  if (IsId(given.user)) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::string hash, Hash(call, exchanges, given.user));
  given.user = "user-" + hash;
  return absl::OkStatus();
}

}  // namespace contextd
