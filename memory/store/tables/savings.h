#pragma once

#include <string>

#include "contextd/v1/audit.pb.h"
#include "memory/store/store.h"

namespace contextd {

// Adds its figures to those of its day, model and agent.
absl::Status AddSavings(Transaction& txn, const std::string& tenant, const v1::Savings& more);

absl::StatusOr<v1::GetSavingsResponse> ReadSavings(Transaction& txn, const std::string& tenant,
                                                   const std::string& first_day);

}  // namespace contextd
