// The real models, against what their Python libraries give.

#include <gtest/gtest.h>

#include "base/files.h"
#include "base/json.h"
#include "retrieval/models/embedder.h"
#include "retrieval/models/encoder.h"
#include "retrieval/models/reranker.h"
#include "tests/support/files.h"

namespace contextd::test {
namespace {

Json Reference(const std::string& model) {
  return Json::Parse(ReadFile(InSource("tests/retrieval/model_reference.json")).value()).value()[model];
}

template <typename Number>
std::vector<Number> Numbers(const Json& array) {
  std::vector<Number> numbers(array.items.size());
  std::ranges::transform(array.items, numbers.begin(), [](const Json& item) { return std::stoi(item.text); });
  return numbers;
}

TEST(Embedder, GivesTheTokenIdsAndVectorsOfTheReference) {
  for (const std::string model : {"embedder", "multilingual"}) {
    CallContext call;
    const std::unique_ptr<Encoder> encoder = Encoder::Load(InBuild("assets") / model).value();
    const std::unique_ptr<Embedder> embedder = Embedder::Load(InBuild("assets") / model).value();
    const Json cases = Reference(model);
    ASSERT_FALSE(cases.items.empty());
    for (const Json& each : cases.items) {
      const std::string& text = each["text"].text;
      EXPECT_EQ(encoder->vocabulary().Encode(text), Numbers<int64_t>(each["ids"])) << model << ": " << text;
      // Ours are quantised.
      const float cosine = Similarity(embedder->Embed(call, text), Quantize(Numbers<float>(each["vector"])));
      EXPECT_GT(cosine, 0.98) << model << ": " << text;
      RecordProperty(model + std::to_string(text.size()), std::to_string(cosine));
    }
  }
}

TEST(Embedder, AnEnglishModelGivesChineseNoVector) {
  CallContext call;
  EXPECT_EQ(Embedder::Load(InBuild("assets/embedder")).value()->Embed(call, "订单库在哪里"), "");
}

TEST(Reranker, GivesTheLogitsOfTheReference) {
  CallContext call;
  const std::unique_ptr<Reranker> reranker = Reranker::Load(InBuild("assets/reranker")).value();
  const Json cases = Reference("reranker");
  ASSERT_FALSE(cases.items.empty());
  for (const Json& each : cases.items) {
    EXPECT_NEAR(reranker->Score(call, each["question"].text, {each["passage"].text}).value_or(std::vector{99.0F})[0],
                std::stof(each["logit"].text), 0.5);
  }
}

TEST(Models, OneOfTheWrongKindIsRefused) {
  EXPECT_EQ(Embedder::Load(InBuild("assets/reranker")).status().message(),
            "model.onnx: the model's output is not an embedding");
  EXPECT_EQ(Reranker::Load(InBuild("assets/embedder")).status().message(),
            "model.onnx: its first output is not a single score");
}

}  // namespace
}  // namespace contextd::test
