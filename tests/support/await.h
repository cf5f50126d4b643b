#pragma once

#include <stdexcept>

#include "absl/functional/function_ref.h"
#include "absl/time/clock.h"

namespace contextd::test {

// Throws, and so fails the test, if it has not come to hold in two minutes.
inline void Await(absl::FunctionRef<bool()> condition) {
  for (const absl::Time deadline = absl::Now() + absl::Minutes(2); !condition();
       absl::SleepFor(absl::Milliseconds(5))) {
    if (absl::Now() > deadline) throw std::runtime_error("the condition never held");
  }
}

}  // namespace contextd::test
