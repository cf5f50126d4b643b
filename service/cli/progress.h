#pragma once

#include <string>

#include "absl/time/clock.h"

namespace contextd {

// Says on the standard error stream how far a long job has come. A job of a second or two prints nothing.
class Progress {
 public:
  // `unit` is a plural, such as "calls".
  Progress(std::string unit, size_t total);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { Finish(); }

  void Advance();
  // Clears its line from a terminal.
  void Finish();

 private:
  const std::string unit_;
  const size_t total_;
  const bool on_terminal_;
  size_t done_ = 0;
  absl::Time due_;
  bool shown_ = false;
};

}  // namespace contextd
