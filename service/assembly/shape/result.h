#pragma once

#include <string>

#include "contextd/v1/agent.pb.h"
#include "contextd/v1/assemble.pb.h"
#include "service/assembly/shape/text.h"

namespace contextd {

struct ShapedResult {
  std::string text;
  // Unspecified when the text is unchanged.
  v1::OmissionReason reason = v1::OMISSION_REASON_UNSPECIFIED;
  // It is JSON that reports no failure, and has none of the tool's fields.
  bool fields_unmatched = false;
};

// Applies a tool's field list, then shortens the result to `to.limit` (0: no limit) or the tool's own, in the way
// that suits what it is: JSON, HTML or a log.
ShapedResult ShapeResult(std::string text, const v1::ToolOptions& options, Shortening to);

}  // namespace contextd
