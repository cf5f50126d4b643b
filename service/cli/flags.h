#pragma once

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

#include "service/engine/options.h"
#include "service/rpc/client.h"

// How flags are declared, and those that several commands share. Each is also an environment variable.
namespace contextd {

// "data_dir" as "CONTEXTD_DATA_DIR".
std::string Variable(const std::string& name);

template <typename T>
CLI::Option* Flag(CLI::App& command, const std::string& name, T& value, const std::string& help) {
  return command.add_option("--" + name, value, help)->envname(Variable(name))->capture_default_str();
}
CLI::Option* Flag(CLI::App& command, const std::string& name, bool& value, const std::string& help);
void Repeatable(CLI::App& command, const std::string& name, std::vector<std::string>& values, const std::string& help);

void AddEngineFlags(CLI::App& command, EngineOptions& options);
void AddStoreFlags(CLI::App& command, StoreOptions& options);
// `otherwise` says what is used if `options` has no address.
void AddClientFlags(CLI::App& command, ClientOptions& options, const char* otherwise = "Default: a temporary one");

}  // namespace contextd
