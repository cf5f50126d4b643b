#pragma once

#include <string>

namespace contextd {

struct ModelServerOptions {
  // Empty: there is none.
  std::string url;
  std::string model;
  // The file wins. It is read for every request, so that a key can be replaced in place.
  std::string key;
  std::string key_file;
  // The longest that one call waits for this server, over all that it asks.
  int wait_ms = 500;
};

}  // namespace contextd
