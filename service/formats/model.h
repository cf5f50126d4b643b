#pragma once

#include <string>

#include "contextd/v1/catalog.pb.h"
#include "retrieval/text/tokenizer.h"

namespace contextd {

// The model that a request is for. It borrows from the catalog.
struct Model {
  std::string name;
  // With every field set.
  const v1::Model* facts = nullptr;
  TokenCounter counter;
  // False when `facts` are the cautious defaults.
  bool known = false;
};

}  // namespace contextd
