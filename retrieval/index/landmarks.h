#pragma once

#include <vector>

#include "retrieval/index/vector.h"

namespace contextd {

// One model's vectors for the sentences of retrieval/models/landmarks.yaml, in one language.
struct Landmarks {
  // How near a text lies to each sphere of life, less its mean and of length 1. Two texts whose profiles have a high
  // product are about the same parts of life.
  std::vector<float> Profile(const Vector& vector) const;

  std::vector<Vector> strangers;
  std::vector<Vector> spheres;
};

}  // namespace contextd
