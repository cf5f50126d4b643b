#pragma once

#include <array>
#include <string>

#include "memory/store/store.h"

namespace contextd {

// What a tenant with a quota stores, without indexes or compression. It is measured once. From then on triggers record
// every change, by any replica or command, as a row of `charges`, so that writers share no row.

struct MeteredTable {
  // SQL for a row's size. `row` comes before each column's name.
  std::string Size(absl::string_view row) const {
    return absl::StrCat("(length(", row, "body)", also.empty() ? "" : absl::StrCat(" + length(", row, also, ")"), ")");
  }

  absl::string_view name;
  // A column that counts beside the body.
  absl::string_view also;
  // The migration that gave it its triggers.
  int64_t since_version = 5;
};

inline constexpr auto kMeteredTables = std::to_array<MeteredTable>({{"agents"},
                                                                    {"sessions"},
                                                                    {"messages", "original"},
                                                                    {"checkpoints"},
                                                                    {"memories", "vector"},
                                                                    {"documents", "content"},
                                                                    {"answers", "question"},
                                                                    {"calls", "billed", 6},
                                                                    {"revisions", "", 8},
                                                                    {"texts", "", 8},
                                                                    {"rulings", "", 9}});

// The first time for a tenant, it reads all of its rows.
absl::StatusOr<int64_t> ReadStoredBytes(const CallContext& call, Store& store, absl::string_view tenant);
// Adds the charges to their tenants' totals, and deletes them.
absl::Status SettleCharges(const CallContext& call, Store& store);

}  // namespace contextd
