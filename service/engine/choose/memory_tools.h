#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "memory/long_term/long_term.h"
#include "service/engine/choose/chooser.h"

namespace contextd {

// Answers the built-in tools search_memory and forget_memory. No answer quotes a memory, since it goes into the log.
class MemoryTools {
 public:
  // It borrows its arguments.
  MemoryTools(const Chooser& chooser, LongTerm& long_term, const Session& session)
      : chooser_(chooser), long_term_(long_term), session_(session) {}

  absl::StatusOr<std::string> Search(const Json& arguments);
  absl::StatusOr<std::string> Forget(const Json& arguments);

  const std::vector<Recalled>& found() const { return found_; }
  const std::vector<int64_t>& withheld() const { return withheld_; }

 private:
  const Chooser& chooser_;
  LongTerm& long_term_;
  const Session& session_;
  std::vector<Recalled> found_;
  std::vector<int64_t> withheld_;
};

}  // namespace contextd
