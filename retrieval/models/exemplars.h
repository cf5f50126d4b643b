#pragma once

#include <string>
#include <vector>

#include "retrieval/index/vector.h"

namespace contextd {

// One model's vectors for the two kinds of sentence in exemplars.yaml.
class Exemplars {
 public:
  static std::vector<std::string> Sentences();

  // `vectors` are those of Sentences, in order. An empty one is passed over.
  explicit Exemplars(const std::vector<Vector>& vectors);

  // How much nearer `vector` lies to the lasting kind than to the passing kind. The kinds' own means are 1 apart.
  float Lasting(const Vector& vector) const { return Lean(vector) / spread_; }

 private:
  float Lean(const Vector& vector) const;

  std::vector<Vector> lasting_;
  std::vector<Vector> passing_;
  float spread_ = 1;
};

}  // namespace contextd
