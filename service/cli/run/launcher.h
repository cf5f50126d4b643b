#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "service/cli/run/settings.h"

namespace contextd {

// How a program is started.
struct Launch {
  std::vector<std::string> command;
  // On top of this process's own.
  std::map<std::string, std::string> variables;
};

// Knows what one command needs in order to call its providers through the proxy. See launchers.yaml.
class Launcher {
 public:
  // Fails, with the reason, if it cannot be proxied.
  static absl::StatusOr<Launcher> For(const std::vector<std::string>& command);

  // The scheme and host of each base URL that it would call without the proxy.
  std::vector<std::string> Origins() const;

  // `proxies` has the proxy's URL for each origin. Any file that the program is to read is written into `folder`.
  absl::StatusOr<Launch> Through(const std::map<std::string, std::string>& proxies,
                                 const std::filesystem::path& folder) const;

  // What to tell a user if no call came.
  const std::string& hint() const { return (*entry_)["otherwise"].text; }

 private:
  struct Route {
    const Json* entry = nullptr;
    std::string key;
    std::string origin;
    std::string path;
  };

  bool Applies(const Json& rule) const;
  absl::Status Merge(const Json& merge, const Settings& settings, const std::filesystem::path& folder,
                     Launch& launch) const;

  const Json* entry_ = nullptr;
  std::vector<std::string> command_;
  Settings settings_;
  std::vector<Route> routes_;
};

}  // namespace contextd
