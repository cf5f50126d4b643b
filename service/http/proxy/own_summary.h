#pragma once

#include "service/http/proxy/relay.h"

namespace contextd {

// Sends the exchange's summary request as its call was sent, and hands the model's answer to the session.
void RequestOwnSummary(ProxyParts& parts, const Tenant& tenant, const Exchange& exchange, Transfers::Request like);

}  // namespace contextd
