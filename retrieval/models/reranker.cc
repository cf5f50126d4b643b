#include "retrieval/models/reranker.h"

#include <algorithm>
#include <cmath>

#include "base/status.h"
#include "base/unicode.h"
#include "retrieval/models/encoder.h"
#include "retrieval/models/model_server.h"

namespace contextd {
namespace {

constexpr size_t kQuestionTokens = 64;
constexpr size_t kPassageTokens = 256;
constexpr size_t kMaxBytes = 2048;
// Together within the 512 tokens that many served models take, in either language.
constexpr size_t kQuestionBytesSent = 300;
constexpr size_t kPassageBytesSent = 1200;
// What Text Embeddings Inference takes by default.
constexpr size_t kTextsPerBatch = 32;
constexpr float kLeastProbability = 1e-6F;

class LocalReranker : public Reranker {
 public:
  explicit LocalReranker(std::unique_ptr<Encoder> encoder) : encoder_(std::move(encoder)) {}

  std::optional<std::vector<float>> Score(CallContext& call, absl::string_view question,
                                          absl::Span<const absl::string_view> passages) const override {
    question = Prefix(question, kMaxBytes);
    if (!encoder_->CanRead(question)) return std::nullopt;
    const std::vector<int64_t> first = encoder_->vocabulary().Encode(question);
    std::vector<float> logits;
    for (const absl::string_view whole : passages) {
      const absl::string_view passage = Prefix(whole, kMaxBytes);
      if (!encoder_->CanRead(passage) || !call.Check().ok()) return std::nullopt;
      const std::vector<int64_t> second = encoder_->vocabulary().Encode(passage);
      const absl::StatusOr<std::vector<float>> output = encoder_->Run(
          absl::MakeSpan(first).subspan(0, kQuestionTokens), absl::MakeSpan(second).subspan(0, kPassageTokens));
      if (!output.ok() || output->size() != 1) return std::nullopt;
      logits.push_back(output->front());
    }
    return logits;
  }

 private:
  const std::unique_ptr<Encoder> encoder_;
};

class RemoteReranker : public Reranker {
 public:
  RemoteReranker(const ModelServer& server, Shape shape) : server_(server), shape_(shape) {}

  std::optional<std::vector<float>> Score(CallContext& call, absl::string_view question,
                                          absl::Span<const absl::string_view> passages) const override {
    if (question.empty() || passages.empty()) return std::nullopt;
    std::vector<float> scores(passages.size(), NAN);
    const size_t batch = shape_ == Shape::kCohere ? passages.size() : kTextsPerBatch;
    for (size_t at = 0; at < passages.size(); at += batch) {
      if (!Ask(call, question, passages.subspan(at, batch), absl::MakeSpan(scores).subspan(at, batch)).ok())
        return std::nullopt;
    }
    // Some servers give logits, and some their sigmoid.
    if (std::ranges::min(scores) < 0 || std::ranges::max(scores) > 1) return scores;
    for (float& score : scores)
      score = std::log(std::max(score, kLeastProbability) / std::max(1 - score, kLeastProbability));
    return scores;
  }

 private:
  absl::Status Ask(CallContext& call, absl::string_view question, absl::Span<const absl::string_view> passages,
                   absl::Span<float> scores) const {
    Json texts = Json::Array();
    for (const absl::string_view passage : passages)
      texts.items.push_back(Json::String(passage.empty() ? "-" : Prefix(passage, kPassageBytesSent)));
    Json body = Json::Object();
    body.Add("query", Json::String(Prefix(question, kQuestionBytesSent)))
        .Add(shape_ == Shape::kCohere ? "documents" : "texts", std::move(texts));
    if (shape_ != Shape::kCohere) body.Add("truncate", Json::Bool(true));
    return server_.Post(call, std::move(body), [&](const Json& reply) { return Read(reply, scores); });
  }

  static absl::Status Read(const Json& reply, absl::Span<float> scores) {
    for (const Json& result : (reply.is_array() ? reply : reply["results"]).items) {
      const size_t index = result["index"].AsInteger().value_or(-1);
      if (index >= scores.size()) return Invalid("an index is wrong");
      scores[index] =
          static_cast<float>(result[reply.is_array() ? "score" : "relevance_score"].AsDouble().value_or(NAN));
    }
    const bool all = std::ranges::all_of(scores, [](float score) { return std::isfinite(score); });
    return all ? absl::OkStatus() : Invalid("a document has no score");
  }

  const ModelServer& server_;
  const Shape shape_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Reranker>> Reranker::Load(const std::filesystem::path& folder) {
  ASSIGN_OR_RETURN(std::unique_ptr<Encoder> encoder, Encoder::Load(folder));
  auto reranker = std::make_unique<LocalReranker>(std::move(encoder));
  CallContext loading = CallContext::InBackground();
  if (!reranker->Score(loading, "a first", {"run"}))
    return Invalid("model.onnx: its first output is not a single score");
  return reranker;
}

std::unique_ptr<Reranker> Reranker::Behind(const ModelServer& server, Shape shape) {
  return std::make_unique<RemoteReranker>(server, shape);
}

}  // namespace contextd
