#pragma once

#include "memory/store/store.h"

namespace contextd {

// Brings a store to this release's schema, in one transaction. A store from a newer release is refused untouched.
absl::Status Migrate(Store& store);

}  // namespace contextd
