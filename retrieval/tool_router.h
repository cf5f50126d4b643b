#pragma once

#include <memory>
#include <vector>

#include "contextd/v1/assemble.pb.h"
#include "retrieval/index/text_index.h"

namespace contextd {

// Indexes a catalogue by the words of its tools' names, descriptions and parameters, and by what each is for.
std::shared_ptr<TextIndex> IndexTools(const std::vector<v1::Tool>& tools);

}  // namespace contextd
