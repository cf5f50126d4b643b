#include "service/http/proxy/routes.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status.h"
#include "re2/re2.h"
#include "service/formats/dialects/dialect.h"

namespace contextd {
namespace {

constexpr auto kOfOneConnection = std::to_array<absl::string_view>(
    {"connection", "keep-alive", "transfer-encoding", "te", "trailer", "upgrade", "host", "expect", "alt-svc"});

// An upstream's name, which "~" and a tag may follow.
absl::string_view FirstStep(const HttpRequest& request) {
  const absl::string_view path = absl::StripPrefix(request.path(), "/");
  return request.target.starts_with('/') ? path.substr(0, path.find('/')) : "";
}

absl::string_view UpstreamOf(const HttpRequest& request) {
  const absl::string_view step = FirstStep(request);
  return step.substr(0, step.find('~'));
}

bool Climbs(absl::string_view path) {
  const std::string plain = absl::StrReplaceAll(absl::AsciiStrToLower(path),
                                                {{"%2e", "."}, {"%2f", "/"}, {"%5c", "/"}, {"\\", "/"}, {";", "/"}});
  return absl::StrContains(plain + "/", "/../");
}

v1::Format FormatOf(const std::string& path, std::string& model) {
  static const LazyRE2 kGemini = {R"(.*/models/([^/:]+)(?::|%3A)(?:generateContent|streamGenerateContent))"};
  static const LazyRE2 kVertex = {R"(.*/publishers/(\w+)/models/([^/:]+)(?::|%3A)(?:rawPredict|streamRawPredict))"};
  static const LazyRE2 kAzure = {R"(/deployments/([^/]+)/)"};
  if (std::string publisher; RE2::FullMatch(path, *kVertex, &publisher, &model)) {
    absl::StrReplaceAll({{"%40", "@"}}, &model);
    return model == "count-tokens"    ? v1::FORMAT_UNSPECIFIED
           : publisher == "anthropic" ? v1::FORMAT_ANTHROPIC
                                      : v1::FORMAT_OPENAI_CHAT;
  }
  RE2::PartialMatch(path, *kAzure, &model);
  if (path.ends_with("/chat/completions")) return v1::FORMAT_OPENAI_CHAT;
  if (path.ends_with("/responses")) return v1::FORMAT_OPENAI_RESPONSES;
  if (path.ends_with("/v1/messages")) return v1::FORMAT_ANTHROPIC;
  return RE2::FullMatch(path, *kGemini, &model) ? v1::FORMAT_GEMINI : v1::FORMAT_UNSPECIFIED;
}

// Only OpenAI has a `reason` beside the type.
HttpReply ErrorOf(const HttpRequest& request, int status, absl::string_view message, const Json& reason) {
  std::string unused;
  const v1::Format format = FormatOf(std::string(request.path()), unused);
  const absl::string_view upstream = format == v1::FORMAT_UNSPECIFIED ? UpstreamOf(request) : "";
  Json error = Strings({{"message", message}});
  if (format == v1::FORMAT_GEMINI || upstream == "gemini") {
    const char* code = status == 401   ? "UNAUTHENTICATED"
                       : status == 403 ? "PERMISSION_DENIED"
                       : status == 429 ? "RESOURCE_EXHAUSTED"
                       : status >= 500 ? "UNAVAILABLE"
                                       : "INVALID_ARGUMENT";
    return HttpReply::OfJson(
        status, Wrapped("error", error.Add("code", Json::Number(status)).Add("status", Json::String(code))).Dump());
  }
  const char* type = status == 401   ? "authentication_error"
                     : status == 403 ? "permission_error"
                     : status == 429 ? "rate_limit_error"
                     : status >= 500 ? "api_error"
                                     : "invalid_request_error";
  if (format == v1::FORMAT_ANTHROPIC || upstream == "anthropic") {
    error.Add("type", Json::String(status == 413 ? "request_too_large" : type));
    return HttpReply::OfJson(status, Strings({{"type", "error"}}).Add("error", std::move(error)).Dump());
  }
  return HttpReply::OfJson(
      status, Wrapped("error", error.Add("type", Json::String(type)).Add("param", {}).Add("code", reason)).Dump());
}

}  // namespace

absl::StatusOr<Routes> Routes::Create(const std::vector<std::string>& flags) {
  static const LazyRE2 kFlag = {R"(([\w-]+)=(https?://[^/?#\s]+[^?#\s]*))"};
  Routes routes;
  for (const auto& [name, url] : kMakers) routes.urls_.emplace(name, url);
  for (const std::string& flag : flags) {
    std::string name;
    std::string url;
    if (!RE2::FullMatch(flag, *kFlag, &name, &url))
      return Invalid("--upstream: must be NAME=URL, such as local=http://127.0.0.1:8080, with no query");
    if (name == "mcp" || name == "ui") return Invalid("--upstream: /", name, " is contextd's own path");
    routes.urls_[name] = std::string(absl::StripSuffix(url, "/"));
  }
  return routes;
}

bool Routes::Has(const HttpRequest& request) const { return urls_.contains(UpstreamOf(request)); }

absl::StatusOr<Destination> Routes::Find(const HttpRequest& request) const {
  const auto& [name, url] = *urls_.find(UpstreamOf(request));
  if (Climbs(request.path()) || absl::StrContains(request.target, '#'))
    return Invalid("the path must not hold .. or #");
  static const LazyRE2 kTag = {R"((?:~(\w{1,64}))?)"};
  const absl::string_view step = FirstStep(request);
  // What follows that starts with / or ?, so it cannot reach into the host.
  Destination destination{.upstream = name, .url = url + request.target.substr(1 + step.size())};
  if (!RE2::FullMatch(std::string(step.substr(name.size())), *kTag, &destination.run))
    return Invalid("a tag after ~ must be 1 to 64 letters or digits");
  if (request.method == "POST")
    destination.format = FormatOf(destination.url.substr(0, destination.url.find('?')), destination.model);
  destination.to_maker =
      std::ranges::count(kMakers, name, &Upstream::name) > 0 && !absl::StrContains(destination.url, "/deployments/");
  return destination;
}

Headers Forwarded(const Headers& headers) {
  const std::string listed = absl::AsciiStrToLower(FindHeader(headers, "Connection"));
  const std::vector<absl::string_view> named = absl::StrSplit(listed, absl::ByAnyChar(", "));
  Headers kept;
  std::ranges::copy_if(headers, std::back_inserter(kept), [&](const auto& header) {
    const std::string name = absl::AsciiStrToLower(header.first);
    return std::ranges::count(kOfOneConnection, name) == 0 && std::ranges::count(named, name) == 0 &&
           !name.starts_with("proxy-") && !name.starts_with("x-contextd-") && !name.starts_with("access-control-");
  });
  return kept;
}

HttpReply TooLongError(const HttpRequest& request, int window) {
  // Clients know these by their words.
  return ErrorOf(request, 400,
                 absl::StrCat("prompt is too long: it exceeds the maximum context length of ", window,
                              " tokens, and contextd could not shorten it"),
                 Json::String("context_length_exceeded"));
}

HttpReply ProviderError(const HttpRequest& request, int status, absl::string_view message) {
  return ErrorOf(request, status, absl::StrCat("contextd: ", message), {});
}

}  // namespace contextd
