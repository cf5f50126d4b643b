#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace contextd {

// A unit vector as it is stored and searched: a little-endian float32 scale, then one signed byte per dimension.
// Empty means "no vector".
using Vector = std::string;

Vector Quantize(absl::Span<const float> values);

// The direction of `a` plus `weight` times `b`. Either may be empty.
Vector Blend(const Vector& a, const Vector& b, float weight);

// The cosine of two vectors of the same size.
float Similarity(absl::string_view a, absl::string_view b);

}  // namespace contextd
