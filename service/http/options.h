#pragma once

#include <string>
#include <vector>

namespace contextd {

struct HttpOptions {
  // "host:port". Empty: no HTTP port.
  std::string listen;
  // Each is NAME=URL, and adds to the built-in upstreams or replaces one.
  std::vector<std::string> upstreams;
  // Pages of these origins may call, besides the server's own.
  std::vector<std::string> allowed_origins;
  int max_streams = 4096;
  // How long a client may send or read nothing, and an upstream send nothing.
  int idle_seconds = 60;
  int upstream_idle_seconds = 900;
  // After this, the original goes out.
  int wait_ms = 3000;
  int drain_seconds = 20;
  // The original always goes out.
  bool shadow = false;
  // The share of new sessions for which it does.
  double holdout = 0;
  // Nothing but the proxy is served.
  bool only_proxy = false;
  // On 127.0.0.1, this port and the gRPC one serve no other user of the machine.
  bool only_own_user = false;

  // These follow from the server's other options.
  int max_request_mb = 32;
  // Of all the bodies whose answers have not begun.
  size_t max_arriving_bytes = 384 << 20;
  int workers = 320;
  std::string cert_file;
  std::string key_file;
  std::string client_ca_file;
  // Any page in a browser can reach it, by a name of its own that it points at loopback.
  bool open_on_loopback = false;
};

}  // namespace contextd
