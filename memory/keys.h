#pragma once

#include <string>

#include "absl/strings/str_cat.h"

namespace contextd {

// Ids hold no control characters, so a newline joins them into one unambiguous cache key.
struct UserKey {
  std::string Prefix() const { return absl::StrCat(tenant, "\n", user, "\n"); }

  std::string tenant;
  std::string user;
};

struct SessionKey : UserKey {
  std::string Joined() const { return Prefix() + session; }

  std::string session;
};

}  // namespace contextd
