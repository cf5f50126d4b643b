#include "service/cli/progress.h"

#include <unistd.h>

#include <iostream>
#include <utility>

namespace contextd {

Progress::Progress(std::string unit, size_t total)
    : unit_(std::move(unit)),
      total_(total),
      on_terminal_(isatty(STDERR_FILENO) != 0),
      due_(absl::Now() + absl::Seconds(2)) {}

void Progress::Advance() {
  ++done_;
  if (absl::Now() < due_) return;
  due_ = absl::Now() + (on_terminal_ ? absl::Milliseconds(200) : absl::Seconds(5));
  std::cerr << done_ << " of " << total_ << " " << unit_ << (on_terminal_ ? "\r" : "\n") << std::flush;
  shown_ = true;
}

void Progress::Finish() {
  if (std::exchange(shown_, false) && on_terminal_) std::cerr << "\x1b[K" << std::flush;
}

}  // namespace contextd
