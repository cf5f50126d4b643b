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

constexpr auto kUnrelatedEnglish = std::to_array<absl::string_view>(
    {"The ferry leaves at dawn.", "How do I renew my passport?", "She planted tulips last autumn.",
     "The compiler reported two warnings.", "Add a pinch of salt.", "Who won the chess final?"});

constexpr auto kUnrelatedChinese =
    std::to_array<absl::string_view>({"渡轮天亮就开。", "护照在哪里换新的？", "她去年秋天种了郁金香。",
                                      "编译器报了两个警告。", "再加一点盐就行了。", "象棋决赛是谁赢了？"});

}  // namespace

absl::StatusOr<std::unique_ptr<Embedder>> Embedder::Load(const std::filesystem::path& folder) {
  auto embedder = std::make_unique<Embedder>();
  ASSIGN_OR_RETURN(embedder->encoder_, Encoder::Load(folder));
  embedder->identity_ = absl::StrCat("onnx-", absl::Hex(embedder->encoder_->fingerprint()));
  ASSIGN_OR_RETURN(embedder->unrelated_english_, embedder->HighCosine(kUnrelatedEnglish));
  if (embedder->encoder_->CanRead(kUnrelatedChinese[0])) {
    ASSIGN_OR_RETURN(embedder->unrelated_chinese_, embedder->HighCosine(kUnrelatedChinese));
  }
  return embedder;
}

absl::StatusOr<float> Embedder::HighCosine(absl::Span<const absl::string_view> sentences) const {
  std::vector<Vector> vectors;
  std::vector<float> cosines;
  for (const absl::string_view sentence : sentences) {
    ASSIGN_OR_RETURN(Vector vector, Embed(sentence));
    if (vector.size() < kLeastDimensions) return Invalid("model.onnx: its first output is not an embedding");
    for (const Vector& other : vectors) cosines.push_back(Similarity(vector, other));
    vectors.push_back(std::move(vector));
  }
  std::ranges::sort(cosines);
  return std::clamp(cosines[cosines.size() * 9 / 10], 0.0F, 0.95F);
}

float Embedder::Unrelated(absl::string_view text) const {
  return HasHan(text) ? std::max(unrelated_chinese_, unrelated_english_) : unrelated_english_;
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
