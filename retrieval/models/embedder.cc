#include "retrieval/models/embedder.h"

#include <algorithm>
#include <array>

#include "retrieval/base/status.h"
#include "retrieval/text/unicode.h"

namespace contextd {
namespace {

// These models are trained on short texts, so a longer one is read in windows that are pooled together.
constexpr size_t kWindowTokens = 254;
constexpr size_t kMaxBytes = 4096;
constexpr size_t kLeastDimensions = 16;

constexpr auto kUnrelatedSentences = std::to_array<absl::string_view>(
    {"The ferry leaves at dawn.", "How do I renew my passport?", "She planted tulips last autumn.",
     "The compiler reported two warnings.", "Add a pinch of salt.", "Who won the chess final?"});

}  // namespace

absl::StatusOr<std::unique_ptr<Embedder>> Embedder::Load(const std::filesystem::path& folder) {
  auto embedder = std::make_unique<Embedder>();
  ASSIGN_OR_RETURN(embedder->encoder_, Encoder::Load(folder));
  embedder->identity_ = absl::StrCat("onnx-", absl::Hex(embedder->encoder_->fingerprint()));

  std::vector<Vector> vectors;
  std::vector<float> cosines;
  for (const absl::string_view sentence : kUnrelatedSentences) {
    ASSIGN_OR_RETURN(Vector vector, embedder->Embed(sentence));
    if (vector.size() < kLeastDimensions) return Invalid("model.onnx: its first output is not an embedding");
    for (const Vector& other : vectors) cosines.push_back(Similarity(vector, other));
    vectors.push_back(std::move(vector));
  }
  std::ranges::sort(cosines);
  embedder->unrelated_ = std::clamp(cosines[cosines.size() / 2], 0.0F, 0.95F);
  return embedder;
}

absl::StatusOr<Vector> Embedder::Embed(absl::string_view text) const {
  text = Prefix(text, kMaxBytes);
  if (!encoder_->CanRead(text)) return Vector();
  const std::vector<int64_t> ids = encoder_->vocabulary().Encode(text);
  std::vector<float> sum;
  for (size_t at = 0; at < ids.size(); at += kWindowTokens) {
    ASSIGN_OR_RETURN(const std::vector<float> window, encoder_->Run(absl::MakeSpan(ids).subspan(at, kWindowTokens)));
    sum.resize(window.size());
    std::ranges::transform(sum, window, sum.begin(), std::plus());
  }
  return Quantize(sum);
}

}  // namespace contextd
