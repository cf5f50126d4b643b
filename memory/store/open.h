#pragma once

#include <memory>

#include "memory/store/options.h"
#include "memory/store/store.h"

namespace contextd {

absl::StatusOr<std::unique_ptr<Store>> OpenStore(const StoreOptions& options);

}  // namespace contextd
