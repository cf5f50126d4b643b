#pragma once

#include <memory>

#include "contextd/storage/memory.pb.h"
#include "retrieval/index/fusion.h"

namespace contextd {

using MemoryPtr = std::shared_ptr<const storage::Memory>;

// A memory that a search found.
struct Recalled : Hit {
  MemoryPtr memory;
  bool by_named_speaker = false;
  bool in_period = false;
};

}  // namespace contextd
