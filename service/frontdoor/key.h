#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace contextd {

enum class Role : uint8_t { kProxy, kApp, kRead, kAdmin };

// In the order of Role.
inline constexpr std::array<absl::string_view, 4> kRoleNames = {"proxy", "app", "read", "admin"};

// What the keys file says of an API key.
struct Key {
  absl::string_view role_name() const { return kRoleNames[static_cast<size_t>(role)]; }

  // Empty if the server has no keys file.
  std::string name;
  Role role = Role::kAdmin;
  // If set, the only user whom it may name.
  std::string user;
  // See Audiences.
  std::vector<std::string> audiences;
};

}  // namespace contextd
