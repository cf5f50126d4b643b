#pragma once

#include <memory>

#include "service/frontdoor/front_door.h"
#include "service/http/options.h"
#include "service/http/proxy/caller.h"
#include "service/http/proxy/routes.h"
#include "service/http/proxy/transfers.h"

namespace contextd {

// What all proxy calls share.
struct ProxyParts {
  const HttpOptions& options;
  FrontDoor& door;
  EventLoop& loop;
  Transfers& transfers;
  Callers callers;
  int open_streams = 0;
};

// Takes one call to its upstream and the reply back, on the event loop. Whatever fails in contextd, the client's own
// body goes out, unless it cannot fit.
void Relay(ProxyParts& parts, Tenant tenant, Destination destination, HttpRequest request,
           std::shared_ptr<Responder> client);

}  // namespace contextd
