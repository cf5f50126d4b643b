#pragma once

#include <vector>

#include "contextd/storage/frame.pb.h"
#include "memory/long_term/recalled.h"
#include "service/engine/choose/chooser.h"

namespace contextd {

// The caller's pinned documents, whole, then the best passages of its other documents and of the chunks of knowledge,
// in what those leave of `room`. The text is empty if nothing is sent.
storage::Injection ChooseDocuments(const Chooser& chooser, const std::vector<Recalled>& chunks,
                                   const Question& question, int room);

}  // namespace contextd
