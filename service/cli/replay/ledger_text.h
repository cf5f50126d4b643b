#pragma once

#include <string>
#include <vector>

#include "service/cli/replay/ledger.h"

// `ledgers` are one or two agents' replays of the same conversations.
namespace contextd {

std::string Percent(double ratio);
std::string Money(double dollars);

// Sentences that say what the costs assume.
std::vector<std::string> ModelledNotes(const ReplayLedger& ledger);

// A row for each call of one ledger, or for each conversation; then the totals, warnings and lost strings.
std::string LedgerTable(const std::vector<ReplayLedger>& ledgers, bool by_call);

std::string LedgerJson(const std::vector<ReplayLedger>& ledgers);

}  // namespace contextd
