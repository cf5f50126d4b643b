#pragma once

#include <map>
#include <optional>
#include <string>

#include "memory/keys.h"
#include "memory/store/store.h"

namespace contextd {

// Says whose background work is next: each tenant in turn, and within a tenant each user in turn.
class Rota {
 public:
  // `waiting` is a table and a WHERE clause, whose rows are the work. It needs an index by `order`, which ends in
  // tenant and user. Unset if it has no rows.
  absl::StatusOr<std::optional<UserKey>> Next(Transaction& txn, absl::string_view waiting, absl::string_view order,
                                              std::vector<Value> parameters);

 private:
  std::string last_tenant_;
  // By tenant.
  std::map<std::string, std::string> last_users_;
};

}  // namespace contextd
