#include "memory/store/tables/secrets.h"

#include "base/status.h"

namespace contextd {

absl::StatusOr<std::string> KeepSecret(Transaction& txn, absl::string_view name, absl::string_view fresh) {
  RETURN_IF_ERROR(txn.Run("INSERT INTO secrets VALUES ($1, $2) ON CONFLICT DO NOTHING", {name, Blob{fresh}}));
  std::string secret;
  RETURN_IF_ERROR(txn.Query("SELECT secret FROM secrets WHERE name = $1", {name}, [&](const Row& row) {
    secret = row.Text(0);
    return absl::OkStatus();
  }));
  return secret;
}

}  // namespace contextd
