#pragma once

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"

namespace contextd {

// What the model sees of a sentence: its runs of up to three words or Han characters, how it opens and ends, and its
// length. One may come twice, and none holds a tab or a line break. One that is a word opens with a space. Of a very
// long sentence only the ends count.
//
// The weights are fitted to these, so a change here needs `make meanings`.
void ForEachFeature(absl::string_view sentence, absl::FunctionRef<void(absl::string_view)> visit);

}  // namespace contextd
