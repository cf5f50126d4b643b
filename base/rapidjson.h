#pragma once

// Include RapidJSON only through this file.
// RapidJSON 1.1's stack adds an offset to a null pointer to learn that it has no room.
#ifdef CONTEXTD_SANITIZED
#pragma clang attribute push(__attribute__((no_sanitize("pointer-overflow"))), apply_to = function)
#include <rapidjson/internal/stack.h>
#pragma clang attribute pop
#endif
#include <rapidjson/error/en.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>
#include <rapidjson/writer.h>
