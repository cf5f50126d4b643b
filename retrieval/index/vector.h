#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace contextd {

// A unit vector as it is stored and searched: a little-endian float32 scale, then one signed byte per dimension.
// Empty means "no vector".
using Vector = std::string;

Vector Quantize(absl::Span<const float> values);

// Of length 1, or none.
std::vector<float> Dequantize(const Vector& vector);

// The direction of `a` plus `weight` times `b`. Either may be empty.
Vector Blend(const Vector& a, const Vector& b, float weight);

// The cosine of two vectors of the same size.
float Similarity(absl::string_view a, absl::string_view b);

// A cosine on a scale that all models share: 0 is what the model gives to unrelated texts, and 1 is the same text.
inline float Above(float unrelated, float cosine) { return (cosine - unrelated) / (1 - unrelated); }

}  // namespace contextd
