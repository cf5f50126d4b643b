#pragma once

#include <sys/types.h>

#include <optional>

#include "absl/strings/string_view.h"

namespace contextd {

// For a host, with or without a port.
bool IsLoopback(absl::string_view host);

// The user whose TCP socket on 127.0.0.1 has `port`, and is connected to `peer_port`, or listens if that is 0. Unset if
// no process holds such a socket, or the kernel does not say.
std::optional<uid_t> SocketOwner(int port, int peer_port);

// Whether the caller at `peer`, which ends in ":PORT", of this process's `port` is neither its own user nor root.
bool IsAnotherUser(absl::string_view peer, int port);

}  // namespace contextd
