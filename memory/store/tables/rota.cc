#include "memory/store/tables/rota.h"

namespace contextd {

absl::StatusOr<std::optional<UserKey>> Rota::Next(Transaction& txn, absl::string_view waiting, absl::string_view order,
                                                  std::vector<Value> parameters) {
  std::optional<UserKey> next;
  const size_t given = parameters.size();
  const auto find_first = [&](const std::string& condition, std::initializer_list<Value> more) {
    parameters.resize(given);
    parameters.insert(parameters.end(), more);
    return txn.Query(absl::StrCat("SELECT tenant, user_id FROM ", waiting, condition, " ORDER BY ", order, " LIMIT 1"),
                     parameters, [&](const Row& row) {
                       next = {row.Text(0), row.Text(1)};
                       return absl::OkStatus();
                     });
  };
  RETURN_IF_ERROR(find_first(absl::StrCat(" AND tenant > $", given + 1), {last_tenant_}));
  if (!next) RETURN_IF_ERROR(find_first("", {}));
  if (!next) return next;
  last_tenant_ = next->tenant;
  if (const auto last = last_users_.find(last_tenant_); last != last_users_.end())
    RETURN_IF_ERROR(find_first(absl::StrCat(" AND tenant = $", given + 1, " AND user_id > $", given + 2),
                               {last_tenant_, last->second}));
  last_users_[last_tenant_] = next.value_or(UserKey()).user;
  return next;
}

}  // namespace contextd
