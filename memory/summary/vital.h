#pragma once

#include <vector>

#include "absl/types/span.h"
#include "memory/summary/line.h"

namespace contextd {

// The places of the lines that an agent which works on files must not lose: what people typed, the last change of each
// file, the newest failures and the newest todo list or its open items. There are none in a session that has touched no
// file and run no command. Long messages count only as far as `long_messages` tokens go, newest first. `sizes` are the
// lines' tokens.
std::vector<size_t> VitalLines(const LineList& lines, absl::Span<const int> sizes, int long_messages);

}  // namespace contextd
