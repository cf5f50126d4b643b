// An embedding model that runs in this process.

#include <algorithm>

#include "base/status.h"
#include "retrieval/models/embedder.h"
#include "retrieval/models/encoder.h"

namespace contextd {
namespace {

// These models are trained on short texts, so a longer one is read in windows that are pooled together.
constexpr size_t kWindowTokens = 254;
// Those that pool their own output are of a later kind.
constexpr size_t kLongWindowTokens = 1022;

class LocalEmbedder : public Embedder {
 public:
  explicit LocalEmbedder(std::unique_ptr<Encoder> encoder) : encoder_(std::move(encoder)) {}

 protected:
  absl::StatusOr<Output> Run(CallContext& call, absl::Span<const absl::string_view> texts,
                             size_t /*bytes*/) const override {
    Output output{.identity = absl::StrCat("onnx-", absl::Hex(encoder_->fingerprint()))};
    for (const absl::string_view text : texts) {
      RETURN_IF_ERROR(call.Check());
      ASSIGN_OR_RETURN(output.vectors.emplace_back(), Pool(text));
    }
    return output;
  }

 private:
  absl::StatusOr<Vector> Pool(absl::string_view text) const {
    if (!encoder_->CanRead(text)) return Vector();
    const std::vector<int64_t> ids = encoder_->vocabulary().Encode(text);
    std::vector<float> sum;
    const size_t tokens = encoder_->pools() ? kLongWindowTokens : kWindowTokens;
    for (size_t at = 0; at < ids.size(); at += tokens) {
      ASSIGN_OR_RETURN(const std::vector<float> window, encoder_->Run(absl::MakeSpan(ids).subspan(at, tokens)));
      sum.resize(window.size());
      std::ranges::transform(sum, window, sum.begin(), std::plus());
    }
    return Quantize(sum);
  }

  const std::unique_ptr<Encoder> encoder_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Embedder>> Embedder::Load(const std::filesystem::path& folder) {
  ASSIGN_OR_RETURN(std::unique_ptr<Encoder> encoder, Encoder::Load(folder));
  auto embedder = std::make_unique<LocalEmbedder>(std::move(encoder));
  CallContext loading = CallContext::InBackground();
  RETURN_IF_ERROR(Within("model.onnx", embedder->Prepare(loading)));
  return embedder;
}

}  // namespace contextd
