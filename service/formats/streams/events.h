#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"

namespace contextd {

// Splits server-sent events that arrive in pieces of any size.
class EventParser {
 public:
  // Passes on the data of each event that `bytes` completes.
  void Feed(absl::string_view bytes, absl::FunctionRef<void(absl::string_view data)> take);

 private:
  void EndLine(absl::FunctionRef<void(absl::string_view data)> take);

  std::string line_;
  std::string data_;
  bool after_carriage_return_ = false;
};

}  // namespace contextd
