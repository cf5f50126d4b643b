#pragma once

#include <string>

#include "service/rpc/client.h"

// `contextd memory`.
namespace contextd {

struct MemoryOptions {
  ClientOptions server;
  bool json = false;
  std::string user;
  // To search.
  std::string query;
  std::string memory_namespace;
  int limit = 10;
  // To forget, `query` is the subject unless these are given.
  std::string words;
  bool preview = false;
  // To erase: one memory, or all that is stored about the user.
  std::string id;
  bool all = false;
};

absl::Status SearchMemory(const MemoryOptions& options);
absl::Status PrintPage(const MemoryOptions& options);
absl::Status ForgetSubject(const MemoryOptions& options);
absl::Status PrintUserExport(const MemoryOptions& options);
absl::Status EraseMemory(const MemoryOptions& options);

}  // namespace contextd
