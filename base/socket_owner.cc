#include "base/socket_owner.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <unistd.h>

#include "absl/strings/numbers.h"
#include "re2/re2.h"

namespace contextd {

bool IsLoopback(absl::string_view host) {
  static const LazyRE2 kLoopback = {R"((?i)(?:localhost|127(?:\.\d+){3}|\[::1\])(?::\d+)?)"};
  return RE2::FullMatch(std::string(host), *kLoopback);
}

std::optional<uid_t> SocketOwner(int port, int peer_port) {
  const uint32_t loopback = htonl(INADDR_LOOPBACK);
  const struct {
    nlmsghdr head;
    inet_diag_req_v2 body;
  } request{{.nlmsg_len = sizeof(request), .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST},
            {.sdiag_family = AF_INET,
             .sdiag_protocol = IPPROTO_TCP,
             .id = {.idiag_sport = htons(port),
                    .idiag_dport = htons(peer_port),
                    .idiag_src = {loopback},
                    .idiag_dst = {loopback},
                    .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}}};
  struct {
    nlmsghdr head;
    inet_diag_msg body;
  } reply{};
  const int kernel = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
  if (kernel < 0) return std::nullopt;
  if (send(kernel, &request, sizeof(request), 0) > 0) recv(kernel, &reply, sizeof(reply), MSG_DONTWAIT);
  close(kernel);
  // A socket that its process has closed passes for root's.
  const bool found = reply.head.nlmsg_type == SOCK_DIAG_BY_FAMILY && reply.body.idiag_inode != 0 &&
                     reply.body.id.idiag_dport == htons(peer_port);
  return found ? std::optional<uid_t>(reply.body.idiag_uid) : std::nullopt;
}

bool IsAnotherUser(absl::string_view peer, int port) {
  int peer_port = 0;
  if (!absl::SimpleAtoi(peer.substr(peer.rfind(':') + 1), &peer_port)) return true;
  const std::optional<uid_t> owner = SocketOwner(peer_port, port);
  // A sandbox's kernel may know no socket's owner, not even the listener's.
  return owner ? *owner != getuid() && *owner != 0 : SocketOwner(port, 0).has_value();
}

}  // namespace contextd
