// jemalloc reads this at start-up. By default it keeps the address space of what a large request freed, and under a
// memory limit the next ones would fail.
extern "C" {
const char* malloc_conf = "retain:false,oversize_threshold:1048576";  // NOLINT(misc-use-internal-linkage)
}
