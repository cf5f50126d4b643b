#pragma once

#include <string>
#include <vector>

#include "service/cli/replay/ledger.h"

namespace contextd {

// One HTML page that loads nothing and runs nothing. `ledgers` are one or two agents' replays of the same
// conversations.
std::string LedgerPage(const std::vector<ReplayLedger>& ledgers);

}  // namespace contextd
