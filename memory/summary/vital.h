#pragma once

#include <vector>

#include "memory/summary/line.h"

namespace contextd {

// The places of the calls that an agent which works on files must not lose: the last change of each file, the newest
// failures and the newest todo list or its open items. There are none in a session that has touched no file and run no
// command.
std::vector<size_t> VitalLines(const LineList& lines);

}  // namespace contextd
