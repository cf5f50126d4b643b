#pragma once

#include <memory>
#include <string>

#include "tests/support/files.h"
#include "tests/support/process.h"

namespace contextd::test {

// A real PostgreSQL with an empty database. It listens only on a socket in its own folder.
class Postgres {
 public:
  Postgres();
  ~Postgres();

  std::string url() const { return "postgresql://test@/postgres?host=" + folder_.path(); }

 private:
  TempFolder folder_;
  std::unique_ptr<Process> server_;
};

}  // namespace contextd::test
