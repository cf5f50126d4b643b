#include "service/cli/progress.h"

#include <unistd.h>

#include <iostream>

#include "absl/strings/str_format.h"

namespace contextd {

Progress::Progress(std::string unit, size_t total, absl::Duration delay)
    : unit_(std::move(unit)),
      total_(total),
      on_terminal_(isatty(STDERR_FILENO) != 0),
      shown_from_(absl::Now() + delay) {}

void Progress::Advance() {
  constexpr size_t kWidth = 40;
  const size_t steps = on_terminal_ ? 1000 : 4;
  const size_t before = done_++ * steps / total_;
  if (done_ * steps / total_ == before || absl::Now() < shown_from_) return;
  std::cerr << absl::StrFormat("%s[%-*s] %d/%d %s%s", on_terminal_ ? "\r" : "", kWidth,
                               std::string(done_ * kWidth / total_, '#'), done_, total_, unit_,
                               on_terminal_ && done_ < total_ ? "" : "\n");
}

}  // namespace contextd
