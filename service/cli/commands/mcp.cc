#include "service/cli/commands/mcp.h"

#include <iostream>

#include "base/status.h"
#include "memory/session/message.h"
#include "service/http/mcp.h"

namespace contextd {

absl::Status ServeMcp(const McpOptions& options) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Client> client, Client::Create(options.server));
  const Mcp mcp{options.user, options.memory_namespace,
                [&](const Method& /*method*/, const Method::Message& request, Method::Message& reply) {
                  return client->Call(request, reply);
                }};
  for (std::string line; std::getline(std::cin, line);) {
    if (const std::optional<std::string> reply = IsBlank(line) ? std::nullopt : mcp.Answer(line))
      std::cout << *reply << "\n" << std::flush;
  }
  return absl::OkStatus();
}

}  // namespace contextd
