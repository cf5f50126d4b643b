#include <array>

#include "base/status.h"
#include "base/unicode.h"
#include "retrieval/models/embedder.h"

namespace contextd {
namespace {

std::vector<float> Mean(absl::Span<const Vector> vectors) {
  std::vector<float> mean;
  for (const Vector& each : vectors) {
    const std::vector<float> values = Dequantize(each);
    mean.resize(values.size());
    for (size_t i = 0; i < values.size(); ++i) mean[i] += values[i] / static_cast<float>(vectors.size());
  }
  return mean;
}

class JoinedEmbedder : public Embedder {
 public:
  JoinedEmbedder(const Embedder& english, const Embedder& multilingual)
      : english_(english), multilingual_(multilingual) {}

  absl::Status Begin(CallContext& call) {
    english_size_ = Dequantize(english_.Embed(call, "size")).size();
    for (const bool chinese : {false, true}) {
      const Landmarks* landmarks = multilingual_.landmarks(call, chinese ? "中文" : "English");
      if (landmarks == nullptr) return absl::InternalError("the multilingual model failed");
      centres_[chinese ? 1 : 0] = Mean(landmarks->strangers);
    }
    return Prepare(call);
  }

  // A question in another language than its answer has only one half of the vector to match.
  float Unrelated(absl::string_view /*text*/) const override { return Embedder::Unrelated("English"); }

 protected:
  absl::StatusOr<Output> Run(CallContext& call, absl::Span<const absl::string_view> texts,
                             size_t /*bytes*/) const override {
    Output output{.identity = "joined"};
    for (const absl::string_view text : texts) {
      std::vector<float> joined = Dequantize(IsInOtherScript(text) ? Vector() : english_.Embed(call, text));
      joined.resize(english_size_);
      std::vector<float> other = Dequantize(multilingual_.Embed(call, text));
      RETURN_IF_ERROR(call.Check());
      // All its vectors of one language point much the same way. What is left weighs as much as the English half.
      const std::vector<float>& centre = centres_[IsInOtherScript(text) ? 1 : 0];
      for (size_t i = 0; i < other.size(); ++i) other[i] -= centre[i];
      other = Dequantize(Quantize(other));
      other.resize(centre.size());
      joined.insert(joined.end(), other.begin(), other.end());
      output.vectors.push_back(Quantize(joined));
    }
    return output;
  }

 private:
  const Embedder& english_;
  const Embedder& multilingual_;
  size_t english_size_ = 0;
  std::array<std::vector<float>, 2> centres_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Embedder>> Embedder::Joined(const Embedder& english, const Embedder& multilingual) {
  auto joined = std::make_unique<JoinedEmbedder>(english, multilingual);
  CallContext call = CallContext::InBackground();
  RETURN_IF_ERROR(joined->Begin(call));
  return joined;
}

}  // namespace contextd
