#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/json.h"

namespace contextd {

// What a program would find in its environment, its arguments and its files. It writes nothing. launchers.yaml has the
// syntax of sources and of texts.
class Settings {
 public:
  // Fails if a source that exists cannot be read, since it may name a base URL.
  static absl::StatusOr<Settings> Read(const Json& groups, std::vector<std::string> command);

  std::string Expand(std::string text) const;
  // Those of the objects at GROUP:dotted.key.
  std::vector<std::string> KeysAt(const std::string& place) const;
  // Null if there is none.
  absl::StatusOr<Json> ReadSource(const std::string& source) const;

  // For {url} and {key}.
  std::map<std::string, std::string> names;

 private:
  std::string ValueOf(const std::string& place) const;
  std::vector<const Json*> At(const std::string& place) const;

  std::vector<std::string> command_;
  std::map<std::string, std::vector<Json>> groups_;
};

// A flag in a command, as "FLAG VALUE" or "FLAG=VALUE".
struct GivenFlag {
  size_t begin = 0;
  size_t end = 0;
  std::string value;
};
std::vector<GivenFlag> FindFlags(const std::vector<std::string>& command, const std::vector<std::string>& spellings);

// Makes the objects on the way to it.
void SetAt(const std::string& dotted_key, Json value, Json& object);

}  // namespace contextd
