#pragma once

#include <string>

#include "memory/store/store.h"

namespace contextd {

// The secret of this name, which all replicas share. If there is none yet, it becomes `fresh`.
absl::StatusOr<std::string> KeepSecret(Transaction& txn, absl::string_view name, absl::string_view fresh);

}  // namespace contextd
