#pragma once

#include <prometheus/registry.h>

#include <functional>

#include "contextd/v1/audit.pb.h"

namespace contextd {

// Returns what adds the ledger's figures to their metrics, under an agent's labels. The registry must outlive it.
std::function<void(const prometheus::Labels& agent, const v1::Savings&)> ObserveLedger(prometheus::Registry& registry);

}  // namespace contextd
