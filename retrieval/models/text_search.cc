#include "retrieval/models/text_search.h"

#include "base/status.h"

namespace contextd {

absl::Status EmbedTexts(CallContext& call, const Embedder& embedder, size_t most, TextIndex& index) {
  const size_t first = index.size() - index.unembedded();
  if (first == index.size()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<Vector> vectors, embedder.EmbedAll(call, index.meanings().subspan(first, most)));
  index.AddVectors(first, vectors);
  return absl::OkStatus();
}

std::vector<Hit> SearchTexts(CallContext& call, const Embedder* embedder, const Question& question, Eligible eligible,
                             TextIndex& index) {
  Query query{question.Terms()};
  if (embedder != nullptr && index.size() <= kTextsEmbeddedOnTheSpot)
    EmbedTexts(call, *embedder, index.size(), index).IgnoreError();
  if (embedder != nullptr && index.unembedded() == 0) {
    query.vector = embedder->Embed(call, question.Joined());
    query.unrelated = embedder->Unrelated(question.text);
  }
  return index.Rank(query, eligible);
}

}  // namespace contextd
