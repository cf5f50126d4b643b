#pragma once

#include <string>

#include "absl/time/clock.h"

namespace contextd {

// A bar on the standard error stream: redrawn in place on a terminal, and a line at each quarter anywhere else.
class Progress {
 public:
  // `unit` is a plural, such as "calls". A job that ends within `delay` prints nothing.
  Progress(std::string unit, size_t total, absl::Duration delay = absl::Seconds(2));

  void Advance();

 private:
  const std::string unit_;
  const size_t total_;
  const bool on_terminal_;
  const absl::Time shown_from_;
  size_t done_ = 0;
};

}  // namespace contextd
