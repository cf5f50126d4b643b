#pragma once

#include <cstdint>
#include <variant>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/time/time.h"

namespace contextd {

// What is told of one call, for whoever exports traces. Thread-safe.
class Trace {
 public:
  using Value = std::variant<absl::string_view, int64_t>;

  virtual ~Trace() = default;

  // A later value replaces an earlier one.
  virtual void Note(const char* name, Value value) = 0;
  virtual void EndStep(const char* name, absl::Time start) = 0;
  // The caller has its answer. Steps may still follow.
  virtual void End(absl::StatusCode code) = 0;
};

}  // namespace contextd
