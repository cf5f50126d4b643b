#pragma once

#include <map>

#include "contextd/storage/log.pb.h"
#include "memory/calls/differ.h"

// A session's first call leaves its system prompt and its tools to texts that other sessions can use too.
namespace contextd {

// Takes those out of the new pieces, and returns the texts that must be stored with the call.
std::vector<storage::SharedText> SharePieces(BodySteps& steps);

// Reads each text once.
class SharedPieces {
 public:
  SharedPieces(Transaction& txn, const UserKey& user) : txn_(txn), user_(user) {}

  absl::StatusOr<std::string> ValueOf(const storage::SharedSpan& span);

 private:
  Transaction& txn_;
  const UserKey& user_;
  std::map<uint64_t, std::string> texts_;
};

}  // namespace contextd
