#pragma once

#include <vector>

#include "retrieval/index/text_index.h"
#include "retrieval/models/embedder.h"

namespace contextd {

// A list up to this size is embedded by its first search. A larger one is left to whoever calls EmbedTexts.
inline constexpr size_t kTextsEmbeddedOnTheSpot = 32;

// Embeds up to `most` more of the index's texts. It holds no lock meanwhile, so a slow server delays no search.
absl::Status EmbedTexts(CallContext& call, const Embedder& embedder, size_t most, TextIndex& index);

// Ranks the texts by keywords, and by meaning too once all are embedded. `embedder` may be null.
std::vector<Hit> SearchTexts(CallContext& call, const Embedder* embedder, const Question& question, Eligible eligible,
                             TextIndex& index);

}  // namespace contextd
