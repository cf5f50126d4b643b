#pragma once

#include <string>
#include <vector>

#include "tests/support/messages.h"

namespace contextd::test {

// The entries of a <summary> or <memory> block that are neither a fixed label nor words of the speaker that they name,
// in the order of `log`. It shares no code with the record.
std::vector<std::string> MadeUp(const std::string& block, const Messages& log);

}  // namespace contextd::test
