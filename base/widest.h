#pragma once

// Compiles a function for each width of vector instructions. The processor's widest is chosen when the program loads.
#if defined(__x86_64__) && !defined(CONTEXTD_SANITIZED)
#define CONTEXTD_WIDEST __attribute__((target_clones("avx2", "default")))
#else
#define CONTEXTD_WIDEST
#endif
