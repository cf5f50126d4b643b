#include "memory/store/tables/text_vectors.h"

namespace contextd {

absl::StatusOr<std::optional<Vector>> ReadTextVector(Transaction& txn, absl::string_view embedder,
                                                     int64_t fingerprint) {
  std::optional<Vector> vector;
  RETURN_IF_ERROR(txn.Query("SELECT vector FROM text_vectors WHERE embedder = $1 AND fingerprint = $2",
                            {embedder, fingerprint}, [&](const Row& row) {
                              vector = row.Text(0);
                              return absl::OkStatus();
                            }));
  return vector;
}

absl::Status WriteTextVector(Transaction& txn, absl::string_view embedder, int64_t fingerprint, const Vector& vector,
                             absl::Time now) {
  return txn.Run("INSERT INTO text_vectors VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
                 {embedder, fingerprint, absl::ToUnixMicros(now), Blob{vector}});
}

absl::Status DeleteTextVectorsBefore(Transaction& txn, absl::Time time) {
  return txn.Run("DELETE FROM text_vectors WHERE created < $1", {absl::ToUnixMicros(time)});
}

}  // namespace contextd
