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
  // How much nearer it is than an unrelated request comes to this user's memories by chance. 1 is for equal texts.
  // Unset unless both have a vector.
  std::optional<float> margin;
  // A person said it of themselves, and it bears on the request.
  bool bears = false;
  // The later statements that may correct it. It is never sent without them.
  std::vector<MemoryPtr> corrections;
};

}  // namespace contextd
