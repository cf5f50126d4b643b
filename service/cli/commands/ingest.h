#pragma once

#include <string>

#include "absl/status/status.h"
#include "service/rpc/client.h"

namespace contextd {

struct IngestOptions {
  std::string folder;
  // Empty: the folder's name.
  std::string collection;
  // Empty: the collection stays as restricted as it was.
  std::string audience;
  std::string encoding;
  ClientOptions server;
  bool wait = false;
  // Also deletes the collection's documents that the folder does not have.
  bool prune = false;
};

// Loads a folder into a collection of a running server. Nothing is sent until every file has been read and checked.
absl::Status Ingest(const IngestOptions& options);

}  // namespace contextd
