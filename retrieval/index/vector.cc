#include "retrieval/index/vector.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

#include "base/widest.h"

namespace contextd {
namespace {

static_assert(std::endian::native == std::endian::little);

CONTEXTD_WIDEST int32_t Dot(const int8_t* a, const int8_t* b, size_t size) {
  int32_t sum = 0;
  for (size_t i = 0; i < size; ++i) sum += int16_t{a[i]} * int16_t{b[i]};
  return sum;
}

float Scale(absl::string_view vector) {
  float scale = 0;
  std::memcpy(&scale, vector.substr(0, sizeof scale).data(), sizeof scale);
  return scale;
}

const int8_t* Values(absl::string_view vector) { return reinterpret_cast<const int8_t*>(&vector[sizeof(float)]); }

}  // namespace

Vector Quantize(absl::Span<const float> values) {
  float largest = 0;
  for (const float value : values) largest = std::max(largest, std::abs(value));
  if (largest == 0) return {};
  Vector vector(sizeof(float), '\0');
  for (const float value : values) vector += static_cast<char>(std::lround(value / largest * 127));
  const float scale = 1 / std::sqrt(static_cast<float>(Dot(Values(vector), Values(vector), values.size())));
  std::memcpy(vector.data(), &scale, sizeof scale);
  return vector;
}

std::vector<float> Dequantize(const Vector& vector) {
  std::vector<float> values;
  for (size_t i = 0; i + sizeof(float) < vector.size(); ++i)
    values.push_back(Scale(vector) * static_cast<float>(Values(vector)[i]));
  return values;
}

Vector Blend(const Vector& a, const Vector& b, float weight) {
  if (a.empty() || a.size() != b.size()) return a.empty() ? b : a;
  std::vector<float> sum(a.size() - sizeof(float));
  for (size_t i = 0; i < sum.size(); ++i)
    sum[i] = (Scale(a) * static_cast<float>(Values(a)[i])) + (weight * Scale(b) * static_cast<float>(Values(b)[i]));
  return Quantize(sum);
}

float Similarity(absl::string_view a, absl::string_view b) {
  return Scale(a) * Scale(b) * static_cast<float>(Dot(Values(a), Values(b), a.size() - sizeof(float)));
}

}  // namespace contextd
