#pragma once

#include "service/assembly/report.h"

namespace contextd {

// What a request will be billed as, and what the whole conversation would have been.
struct Estimates {
  v1::Usage assembled;
  v1::Usage original;
  // False if the two are one body.
  bool differ = true;
};

// `original_caches` is false where the caller's own request asks for no cache, and gets none unasked.
Estimates EstimatesOf(const Assembly& assembly, const Model& model, bool original_caches);

}  // namespace contextd
