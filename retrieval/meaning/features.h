#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace contextd {

// What the model sees of a sentence: its runs of up to three words or Han characters, how it opens and ends, and its
// length. They are distinct, and none holds a tab or a line break. One that is a word opens with a space. Of a very
// long sentence only the ends count.
//
// The weights are fitted to these, so a change here needs `make meanings`.
std::vector<std::string> FeaturesOf(absl::string_view sentence);

}  // namespace contextd
