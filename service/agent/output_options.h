#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "base/json.h"
#include "contextd/v1/shaping.pb.h"

namespace contextd {

// `path` is where the options were given.
absl::Status CheckOutput(const v1::OutputOptions& options, const std::string& path);

// The schema that the options ask the reply to follow, or a null value.
absl::StatusOr<Json> SchemaOf(const v1::OutputOptions& options);

}  // namespace contextd
