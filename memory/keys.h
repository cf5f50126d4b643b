#pragma once

#include <string>

#include "absl/strings/str_cat.h"

namespace contextd {

// The tenant of every caller, on a server without API keys.
inline constexpr const char* kDefaultTenant = "default";

// Ids hold no control characters, so a newline joins them into one unambiguous cache key.
struct UserKey {
  std::string Prefix() const { return absl::StrCat(tenant, "\n", user, "\n"); }

  std::string tenant;
  std::string user;
};

// One user's memories in one namespace. Scopes share nothing, not even an index.
struct Scope : UserKey {
  // A collection is kept as a namespace of the user "", which no caller can name.
  static Scope OfKnowledge(const std::string& tenant, const std::string& collection) {
    return {{tenant, ""}, collection};
  }
  std::string Joined() const { return Prefix() + memory_namespace; }

  std::string memory_namespace;
};

struct SessionKey : UserKey {
  std::string Joined() const { return Prefix() + session; }

  std::string session;
};

}  // namespace contextd
