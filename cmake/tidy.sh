#!/usr/bin/env bash
# Runs clang-tidy on every C++ file: cmake/tidy.sh BUILD_DIR
set -euo pipefail

build=$(realpath "$1")
cd "$(dirname "$0")/.."

# Beside GCC's precompiled header, Clang looks for one of its own.
while read -r header; do
  clang++-22 -std=c++20 -O2 -DNDEBUG -DGTEST_HAS_PTHREAD=1 -w -fpch-instantiate-templates -isystem "$build/generated" \
    -x c++-header "$header" -o "$header.pch"
done < <(find "$build" -ignore_readdir_race -path '*/CMakeFiles/*' -name cmake_pch.hxx)
find base retrieval memory service tests -name '*.cc' -print0 |
  xargs -0 -P "$(nproc)" -n 1 clang-tidy-22 -p "$build" --quiet --extra-arg=-O2
