#pragma once

#include "base/json.h"
#include "memory/summary/line.h"

namespace contextd {

// `lines` holds the call's line. A small result becomes its outcome. A large one is cut into more lines, each a whole
// object or list under its path.
void QuoteResult(const Json& result, LineList& lines);

// Notes the short values in `json`, and which of them identify something.
void AddFields(const Json& json, Line& line);

}  // namespace contextd
