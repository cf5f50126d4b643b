#include "service/http/inspector.h"

#include <algorithm>
#include <array>

#include "absl/strings/match.h"

namespace contextd {
namespace {

struct File {
  absl::string_view path;
  const char* type;
  absl::string_view text;
};

constexpr const char* kPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

}  // namespace

bool IsForInspector(const HttpRequest& request) {
  const absl::string_view path = request.path();
  return request.method == "GET" && (path == "/" || path == "/ui" || absl::StartsWith(path, "/ui/"));
}

HttpReply ServeInspector(const HttpRequest& request) {
  static const auto kFiles = std::to_array<File>({
#include "service/http/inspector/files.inc"
  });
  if (!absl::StartsWith(request.path(), "/ui/")) return {.status = 302, .headers = {{"Location", "ui/"}}};
  const auto* file =
      std::ranges::find(kFiles, request.path() == "/ui/" ? "/ui/index.html" : request.path(), &File::path);
  if (file == kFiles.end()) return {.status = 404};
  return {.headers = {{"Content-Type", file->type},
                      {"Content-Security-Policy", kPolicy},
                      {"X-Content-Type-Options", "nosniff"},
                      {"Referrer-Policy", "no-referrer"},
                      {"Cache-Control", "no-cache"}},
          .body = std::string(file->text)};
}

}  // namespace contextd
