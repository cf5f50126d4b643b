#include "retrieval/models/embedder.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "base/status.h"
#include "base/unicode.h"
#include "base/yaml.h"

namespace contextd {
namespace {

constexpr size_t kMaxBytes = 4096;
constexpr size_t kLeastDimensions = 16;

constexpr auto kUnrelatedEnglish = std::to_array<absl::string_view>(
    {"The ferry leaves at dawn.", "How do I renew my passport?", "She planted tulips last autumn.",
     "The compiler reported two warnings.", "Add a pinch of salt.", "Who won the chess final?"});

constexpr auto kUnrelatedChinese =
    std::to_array<absl::string_view>({"渡轮天亮就开。", "护照在哪里换新的？", "她去年秋天种了郁金香。",
                                      "编译器报了两个警告。", "再加一点盐就行了。", "象棋决赛是谁赢了？"});

float HighCosine(absl::Span<const Vector> vectors) {
  std::vector<float> cosines;
  for (size_t i = 0; i < vectors.size(); ++i) {
    for (const Vector& other : vectors.first(i))
      cosines.push_back(other.empty() || vectors[i].empty() ? 0 : Similarity(vectors[i], other));
  }
  std::ranges::sort(cosines);
  return std::clamp(cosines[cosines.size() * 9 / 10], 0.0F, 0.95F);
}

}  // namespace

bool Embedder::IsInOtherScript(absl::string_view text) {
  size_t bytes = 0;
  for (size_t at = 0; at < text.size();) {
    const size_t start = at;
    const char32_t character = NextCharacter(text, at);
    if ((character >= 0x370 && character < 0x1E00) || (character >= 0x3040 && character < 0xD7B0)) bytes += at - start;
  }
  return bytes > 0 && bytes * 5 >= text.size();
}

absl::Status Embedder::Prepare(CallContext& call) const {
  const absl::MutexLock lock(&preparing_);
  if (traits().bytes > 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Output english, Run(call, kUnrelatedEnglish, 0));
  const size_t bytes = english.vectors.front().size();
  if (bytes < kLeastDimensions) return Invalid("the model's output is not an embedding");
  ASSIGN_OR_RETURN(const Output chinese, Run(call, kUnrelatedChinese, bytes));
  prepared_ = {english.identity, bytes, HighCosine(english.vectors), HighCosine(chinese.vectors)};
  traits_ = &prepared_;
  return absl::OkStatus();
}

const Landmarks* Embedder::landmarks(CallContext& call, absl::string_view text) const {
  const Embedder& model = For(text);
  const bool chinese = HasHan(text) && IsForMainModel(text) == IsForMainModel(kUnrelatedChinese[0]);
  const size_t language = chinese ? 1 : 0;
  std::optional<Landmarks>& landmarks = model.landmarks_[language];
  if (const absl::MutexLock lock(&model.landmarks_mutex_); landmarks) return &*landmarks;
  const Json file = ParseYaml(
#include "retrieval/models/landmarks.yaml.inc"
                        )
                        .value();
  std::vector<std::string> sentences;
  for (const Json* list : {&file["spheres"], &file["strangers"][chinese ? "chinese" : "english"]}) {
    for (const Json& sentence : list->items) sentences.push_back(sentence.text);
  }
  const absl::StatusOr<std::vector<Vector>> vectors = model.EmbedAll(call, sentences);
  if (!vectors.ok()) return nullptr;
  const auto strangers = vectors->begin() + std::ssize(file["spheres"].items);
  const absl::MutexLock lock(&model.landmarks_mutex_);
  if (!landmarks) landmarks = {.strangers = {strangers, vectors->end()}, .spheres = {vectors->begin(), strangers}};
  return &*landmarks;
}

void Embedder::PrepareLike(const Embedder& other, std::string identity) {
  prepared_ = other.traits();
  prepared_.identity = std::move(identity);
  traits_ = &prepared_;
}

float Embedder::Unrelated(absl::string_view text) const {
  const Traits& own = For(text).traits();
  return std::max(HasHan(text) ? own.unrelated_chinese : 0, own.unrelated_english);
}

absl::StatusOr<std::vector<Vector>> Embedder::EmbedAll(CallContext& call, absl::Span<const std::string> texts) const {
  if (call.in_background()) {
    RETURN_IF_ERROR(Prepare(call));
  } else if (traits().bytes == 0) {
    return absl::UnavailableError(call.warnings["embeddings"] = "no good reply since contextd started");
  }
  std::vector<absl::string_view> readable;
  std::vector<size_t> places;
  for (size_t i = 0; i < texts.size(); ++i) {
    const absl::string_view text = Prefix(texts[i], kMaxBytes);
    if (absl::StripAsciiWhitespace(text).empty()) continue;
    readable.push_back(text);
    places.push_back(i);
  }
  std::vector<Vector> vectors(texts.size());
  if (readable.empty()) return vectors;
  ASSIGN_OR_RETURN(Output output, Run(call, readable, traits().bytes));
  for (size_t i = 0; i < places.size(); ++i) vectors[places[i]] = std::move(output.vectors[i]);
  return vectors;
}

Vector Embedder::Embed(CallContext& call, absl::string_view text) const {
  const std::string key(Prefix(text, kMaxBytes));
  const auto embed = [&] { return EmbedAll(call, {key}).value_or(std::vector<Vector>(1)).front(); };
  if (call.in_background()) return embed();  // Its context lives too long to remember texts.
  const std::string name = For(text).identity() + key;
  if (const auto known = call.vectors.find(name); known != call.vectors.end()) return known->second;
  Vector vector = embed();  // It may embed with other models, and so add to the map.
  return call.vectors[name] = std::move(vector);
}

std::optional<float> Embedder::Compare(CallContext& call, absl::string_view a, absl::string_view b) const {
  const Vector first = Embed(call, a);
  const Vector second = Embed(call, b);
  if (first.empty() || second.empty()) return std::nullopt;
  const float unrelated = Unrelated(a);
  return Above(unrelated, Similarity(first, second));
}

}  // namespace contextd
