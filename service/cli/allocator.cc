// jemalloc reads this at start-up. By default it keeps the address space of what a large request freed, and under a
// memory limit the next ones would fail. Blocks past the threshold go back at once, and cost page faults when they are
// needed again, so it is above those of a long conversation.
extern "C" {
const char* malloc_conf = "retain:false,oversize_threshold:4194304";  // NOLINT(misc-use-internal-linkage)
}
