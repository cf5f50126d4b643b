#include "retrieval/models/embedder.h"

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <array>

#include "retrieval/base/files.h"
#include "retrieval/base/fingerprint.h"
#include "retrieval/base/status.h"
#include "retrieval/models/word_piece.h"
#include "retrieval/text/unicode.h"

namespace contextd {
namespace {

constexpr size_t kMaxTokens = 256;
constexpr size_t kMaxBytes = 2048;
// Common characters that a vocabulary made for Chinese is sure to hold.
constexpr absl::string_view kChineseSample = "谢订单喜欢问题";

bool MostlyHan(absl::string_view text) {
  size_t han_bytes = 0;
  for (size_t at = 0; at < text.size();) han_bytes += IsHan(NextCharacter(text, at)) ? 3 : 0;
  return han_bytes * 3 > text.size();
}

const Ort::Env& Environment() {
  static const Ort::Env* const kEnvironment = new Ort::Env(ORT_LOGGING_LEVEL_ERROR, "contextd");
  return *kEnvironment;
}

}  // namespace

struct Embedder::Parts {
  WordPiece vocabulary;
  Ort::Session session{nullptr};
  std::vector<std::string> inputs;
  std::string output;
  std::string identity;
  bool reads_chinese = false;
};

Embedder::Embedder(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
Embedder::~Embedder() = default;

const std::string& Embedder::identity() const { return parts_->identity; }

absl::StatusOr<std::unique_ptr<Embedder>> Embedder::Load(const std::filesystem::path& folder) {
  ASSIGN_OR_RETURN(const std::string tokenizer_file, ReadFile(folder / "tokenizer.json"));
  ASSIGN_OR_RETURN(const std::string model_file, ReadFile(folder / "model.onnx"));
  ASSIGN_OR_RETURN(const Json tokenizer, Within("tokenizer.json", Json::Parse(tokenizer_file)));
  auto parts = std::make_unique<Parts>();
  ASSIGN_OR_RETURN(parts->vocabulary, Within("tokenizer.json", WordPiece::Create(tokenizer)));
  parts->reads_chinese = std::ranges::count(parts->vocabulary.Encode(kChineseSample), parts->vocabulary.unknown()) == 0;
  parts->identity = absl::StrCat("onnx-", absl::Hex(Fingerprint(model_file, Fingerprint(tokenizer_file))));
  try {
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(1);
    parts->session = Ort::Session(Environment(), model_file.data(), model_file.size(), options);
    const Ort::AllocatorWithDefaultOptions allocator;
    for (size_t i = 0; i < parts->session.GetInputCount(); ++i) {
      parts->inputs.emplace_back(parts->session.GetInputNameAllocated(i, allocator).get());
    }
    parts->output = parts->session.GetOutputNameAllocated(0, allocator).get();
  } catch (const Ort::Exception& error) {
    return Invalid("model.onnx: ", error.what());
  }
  std::unique_ptr<Embedder> embedder(new Embedder(std::move(parts)));
  RETURN_IF_ERROR(embedder->Embed("a first run").status());
  return embedder;
}

absl::StatusOr<Vector> Embedder::Embed(absl::string_view text) const {
  text = Prefix(text, kMaxBytes);
  if (!parts_->reads_chinese && MostlyHan(text)) return Vector();
  std::vector<int64_t> ids = parts_->vocabulary.Encode(text);
  if (ids.empty()) return Vector();
  ids.resize(std::min(ids.size(), kMaxTokens - 2));
  ids.insert(ids.begin(), parts_->vocabulary.opening());
  ids.push_back(parts_->vocabulary.closing());

  std::vector<int64_t> ones(ids.size(), 1);
  std::vector<int64_t> zeros(ids.size(), 0);
  const std::array<int64_t, 2> shape = {1, std::ssize(ids)};
  try {
    const Ort::MemoryInfo memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
    std::vector<const char*> names;
    std::vector<Ort::Value> tensors;
    for (const std::string& name : parts_->inputs) {
      std::vector<int64_t>& values = name == "input_ids" ? ids : name == "attention_mask" ? ones : zeros;
      names.push_back(name.c_str());
      tensors.push_back(Ort::Value::CreateTensor(memory, values.data(), values.size(), shape.data(), shape.size()));
    }
    const char* output = parts_->output.c_str();
    const std::vector<Ort::Value> result =
        parts_->session.Run(Ort::RunOptions(nullptr), names.data(), tensors.data(), names.size(), &output, 1);
    const Ort::TensorTypeAndShapeInfo info = result.front().GetTensorTypeAndShapeInfo();
    std::vector<float> sum(info.GetShape().back());
    const auto* states = result.front().GetTensorData<float>();
    for (size_t row = 0; row < info.GetElementCount(); row += sum.size()) {
      for (size_t i = 0; i < sum.size(); ++i) sum[i] += states[row + i];
    }
    return Quantize(sum);
  } catch (const Ort::Exception& error) {
    return absl::InternalError(absl::StrCat("the embedding model failed: ", error.what()));
  }
}

}  // namespace contextd
