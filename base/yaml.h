#pragma once

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "base/json.h"

namespace google::protobuf {
class Message;
}

namespace contextd {

// Reads one YAML document, within Json's limits. An unquoted scalar is typed as JSON would type it.
absl::StatusOr<Json> ParseYaml(absl::string_view text);

// Fills `message` by protobuf's JSON mapping. An unknown field is an error.
absl::Status JsonToProto(const Json& json, google::protobuf::Message& message);

}  // namespace contextd
