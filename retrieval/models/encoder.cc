#include "retrieval/models/encoder.h"

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <array>

#include "base/files.h"
#include "base/fingerprint.h"
#include "base/status.h"
#include "base/unicode.h"

namespace contextd {
namespace {

// Common characters that a vocabulary made for Chinese is sure to hold.
constexpr absl::string_view kChineseSample = "谢订单喜欢问题";

bool MostlyHan(absl::string_view text) {
  size_t han_bytes = 0;
  for (size_t at = 0; at < text.size();) han_bytes += IsHan(NextCharacter(text, at)) ? 3 : 0;
  return han_bytes * 3 > text.size();
}

absl::StatusOr<std::unique_ptr<Vocabulary>> ReadVocabulary(absl::string_view file) {
  ASSIGN_OR_RETURN(const Json tokenizer, Json::Parse(file));
  if (tokenizer["model"]["type"].text == "BPE") return ReadRankedBytes(tokenizer);
  return tokenizer["model"]["vocab"].is_array() ? ReadSentencePiece(tokenizer) : ReadWordPiece(tokenizer);
}

const Ort::Env& Environment() {
  static const Ort::Env* const kEnvironment = new Ort::Env(ORT_LOGGING_LEVEL_FATAL, "contextd");
  return *kEnvironment;
}

std::vector<float> SumRows(const Ort::Value& output) {
  const Ort::TensorTypeAndShapeInfo info = output.GetTensorTypeAndShapeInfo();
  if (info.GetElementType() != ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT || info.GetShape().empty()) return {};
  std::vector<float> sum(info.GetShape().back());
  const auto* values = output.GetTensorData<float>();
  for (size_t row = 0; row < info.GetElementCount(); row += sum.size()) {
    for (size_t i = 0; i < sum.size(); ++i) sum[i] += values[row + i];
  }
  return sum;
}

}  // namespace

struct Encoder::Parts {
  std::unique_ptr<Vocabulary> vocabulary;
  Ort::Session session{nullptr};
  std::vector<std::string> inputs;
  std::string output;
  uint64_t fingerprint = 0;
  bool reads_chinese = false;
  bool pools = false;
};

Encoder::Encoder(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
Encoder::~Encoder() = default;

const Vocabulary& Encoder::vocabulary() const { return *parts_->vocabulary; }
uint64_t Encoder::fingerprint() const { return parts_->fingerprint; }
bool Encoder::pools() const { return parts_->pools; }
bool Encoder::CanRead(absl::string_view text) const { return parts_->reads_chinese || !MostlyHan(text); }

absl::StatusOr<std::unique_ptr<Encoder>> Encoder::Load(const std::filesystem::path& folder) {
  ASSIGN_OR_RETURN(const std::string vocabulary_file, ReadFile(folder / "tokenizer.json"));
  ASSIGN_OR_RETURN(const std::string model_file, ReadFile(folder / "model.onnx"));

  auto parts = std::make_unique<Parts>();
  ASSIGN_OR_RETURN(parts->vocabulary, Within("tokenizer.json", ReadVocabulary(vocabulary_file)));
  parts->reads_chinese = std::ranges::count(parts->vocabulary->Encode(kChineseSample), parts->vocabulary->unknown) == 0;
  parts->fingerprint = Fingerprint(model_file, Fingerprint(vocabulary_file));
  try {
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(1);
    parts->session = Ort::Session(Environment(), model_file.data(), model_file.size(), options);
    const Ort::AllocatorWithDefaultOptions allocator;
    for (size_t i = 0; i < parts->session.GetInputCount(); ++i) {
      parts->inputs.emplace_back(parts->session.GetInputNameAllocated(i, allocator).get());
    }
    parts->pools = parts->session.GetOutputTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape().size() == 2;
    parts->output = parts->session.GetOutputNameAllocated(0, allocator).get();
  } catch (const Ort::Exception& error) {
    return Invalid("model.onnx: ", error.what());
  }
  return std::unique_ptr<Encoder>(new Encoder(std::move(parts)));
}

absl::StatusOr<std::vector<float>> Encoder::Run(absl::Span<const int64_t> first,
                                                absl::Span<const int64_t> second) const {
  const Vocabulary& words = vocabulary();
  std::vector<int64_t> ids = {words.opening};
  ids.insert(ids.end(), first.begin(), first.end());
  ids.insert(ids.end(), second.empty() ? 1 : words.pair_gap, words.closing);
  std::vector<int64_t> segments(ids.size(), 0);
  if (!second.empty()) {
    ids.insert(ids.end(), second.begin(), second.end());
    ids.push_back(words.closing);
    segments.resize(ids.size(), words.second_segment);
  }
  std::vector<int64_t> mask(ids.size(), 1);
  const std::array<int64_t, 2> shape = {1, std::ssize(ids)};

  try {
    const Ort::MemoryInfo memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
    std::vector<const char*> names;
    std::vector<Ort::Value> tensors;
    for (const std::string& name : parts_->inputs) {
      std::vector<int64_t>& values = name == "input_ids" ? ids : name == "attention_mask" ? mask : segments;
      names.push_back(name.c_str());
      tensors.push_back(Ort::Value::CreateTensor(memory, values.data(), values.size(), shape.data(), shape.size()));
    }
    const char* output = parts_->output.c_str();
    return SumRows(
        parts_->session.Run(Ort::RunOptions(nullptr), names.data(), tensors.data(), names.size(), &output, 1).front());
  } catch (const Ort::Exception& error) {
    return absl::InternalError(absl::StrCat("model.onnx failed: ", error.what()));
  }
}

}  // namespace contextd
