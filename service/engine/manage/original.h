#pragma once

#include "absl/status/statusor.h"
#include "contextd/v1/session.pb.h"

namespace contextd {

// The part of a stored message that `request` selects.
absl::StatusOr<v1::GetOriginalResponse> SelectOriginal(const v1::Message& message,
                                                       const v1::GetOriginalRequest& request);

}  // namespace contextd
