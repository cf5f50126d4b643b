#pragma once

#include <filesystem>

// Finds the data that came with the binary.
namespace contextd {

// Beside the binary in a build folder, and under share/ once installed.
std::filesystem::path DefaultAssets();

// The installed one, or else its path in the repository.
std::filesystem::path ExampleFile(const char* name);

// Where the system has no time zones, or keeps its certificate authorities elsewhere than the bundled libcurl expects,
// names others in the environment. Call it before any thread has started.
void FindSystemData();

}  // namespace contextd
