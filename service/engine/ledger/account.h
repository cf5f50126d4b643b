#pragma once

#include "contextd/storage/ledger.pb.h"
#include "contextd/v1/assemble.pb.h"
#include "contextd/v1/audit.pb.h"
#include "service/agent/catalog.h"

// The one place that says what a call cost and what it would have.
namespace contextd {

// An entry's figures, as one call of its day. The bill, if there is one, stands for the body that went out, and
// corrects the estimate of the other.
v1::Savings Account(const storage::Entry& entry, const Catalog& catalog);

// Adds `times` of its figures.
void Add(const v1::Savings& more, int times, v1::Savings& sum);

// What so many tokens are expected to be billed as, if the provider has `cached` of them.
v1::Usage Estimate(int64_t tokens, int64_t cached, bool long_cache, const Model& model);

// For a cost in uncached input tokens. 0 if the model has no price.
double Dollars(int64_t cost, const v1::Savings& savings);

std::string DayOf(absl::Time time);

}  // namespace contextd
