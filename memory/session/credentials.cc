#include "memory/session/credentials.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "memory/session/quotable.h"
#include "re2/re2.h"

namespace contextd {
namespace {

// How their names end, in lower case.
constexpr auto kHolders = std::to_array<absl::string_view>(
    {"headers", "secrets", "credentials", "authentication", "auth_config", "authconfig", "connection_string"});

}  // namespace

bool HoldsCredentials(absl::string_view name) {
  return std::ranges::any_of(kHolders, [&](auto ending) { return absl::EndsWithIgnoreCase(name, ending); }) ||
         NamesCredential(name);
}

bool WithholdCredentials(Json& setting, bool secret) {
  static const LazyRE2 kPassword = {"://[^/?#@]*@"};
  static const LazyRE2 kQuery = {R"(\?.+)"};
  // A schema names its fields, and has no values for them.
  if (setting.key == "properties") return false;
  secret = secret || (!setting.key.empty() && HoldsCredentials(setting.key));
  bool any = false;
  for (Json& item : setting.items) any |= WithholdCredentials(item, secret);
  if (!setting.is_string()) return any;
  if (secret) setting.text = std::string(kWithheld);
  if (secret || !absl::EndsWithIgnoreCase(setting.key, "url")) return secret;
  any = RE2::Replace(&setting.text, *kPassword, "://");
  return RE2::Replace(&setting.text, *kQuery, "") || any;
}

}  // namespace contextd
