#include "service/engine/choose/meanings.h"

#include "memory/summary/record.h"

namespace contextd {

Meanings FindMeanings(CallContext& call, const Embedder* embedder, const Session& session, int slot,
                      const TokenCounter& counter) {
  if (embedder == nullptr) return {};
  const std::vector<std::string> sentences =
      SentencesToCompare(*session.history.checkpoint, EntriesOf(session.history.window), slot, counter);
  if (sentences.empty()) return {};
  absl::StatusOr<std::vector<Vector>> vectors = embedder->EmbedAll(call, sentences);
  if (!vectors.ok() || std::ranges::all_of(*vectors, &Vector::empty)) return {};
  Meanings meanings;
  for (size_t i = 0; i < sentences.size(); ++i) {
    Vector& vector = (*vectors)[i];
    if (vector.empty()) continue;
    const Exemplars* exemplars = embedder->For(sentences[i]).exemplars(call);
    if (exemplars == nullptr) return {};
    const float lasting = exemplars->Lasting(vector);
    meanings[sentences[i]] = {std::move(vector), embedder->Unrelated(sentences[i]), lasting};
  }
  return meanings;
}

}  // namespace contextd
