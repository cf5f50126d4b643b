#pragma once

#include "absl/status/statusor.h"
#include "base/json.h"
#include "contextd/v1/catalog.pb.h"
#include "contextd/v1/session.pb.h"

namespace contextd {

// Reads any provider's usage object, told apart by its members.
absl::StatusOr<v1::Usage> ReadUsageObject(const Json& json);

// Adds to the input, as cached tokens, wherever a response or a stream's chunk reports it. Returns what it reported
// before, or nothing if it has no such figure.
std::optional<int> AddCachedInput(int tokens, Json& response);

// What the input cost, in uncached input tokens.
double InputCost(const v1::Usage& usage, const v1::CacheRules& prices);

}  // namespace contextd
