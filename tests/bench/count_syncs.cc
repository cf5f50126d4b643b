// Preloaded into a server, it adds a byte to the file SYNCS_FILE for each sync to disk.

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

namespace {

int Counted(int call, int file) {
  static const int kTally = open(std::getenv("SYNCS_FILE"), O_WRONLY | O_APPEND | O_CREAT, 0600);
  return write(kTally, ".", 1) == 1 ? static_cast<int>(syscall(call, file)) : -1;
}

}  // namespace

extern "C" int fsync(int fd) { return Counted(SYS_fsync, fd); }
extern "C" int fdatasync(int fildes) { return Counted(SYS_fdatasync, fildes); }
