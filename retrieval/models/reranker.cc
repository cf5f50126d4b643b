#include "retrieval/models/reranker.h"

#include "retrieval/base/status.h"
#include "retrieval/text/unicode.h"

namespace contextd {
namespace {

constexpr size_t kQuestionTokens = 64;
constexpr size_t kPassageTokens = 256;
constexpr size_t kMaxBytes = 2048;

}  // namespace

absl::StatusOr<std::unique_ptr<Reranker>> Reranker::Load(const std::filesystem::path& folder) {
  auto reranker = std::make_unique<Reranker>();
  ASSIGN_OR_RETURN(reranker->encoder_, Encoder::Load(folder));
  if (!reranker->Score("a first", "run")) return Invalid("model.onnx: its first output is not a single score");
  return reranker;
}

std::optional<float> Reranker::Score(absl::string_view question, absl::string_view passage) const {
  question = Prefix(question, kMaxBytes);
  passage = Prefix(passage, kMaxBytes);
  if (!encoder_->CanRead(question) || !encoder_->CanRead(passage)) return std::nullopt;
  const std::vector<int64_t> first = encoder_->vocabulary().Encode(question);
  const std::vector<int64_t> second = encoder_->vocabulary().Encode(passage);
  const absl::StatusOr<std::vector<float>> output = encoder_->Run(absl::MakeSpan(first).subspan(0, kQuestionTokens),
                                                                  absl::MakeSpan(second).subspan(0, kPassageTokens));
  if (!output.ok() || output->size() != 1) return std::nullopt;
  return output->front();
}

}  // namespace contextd
