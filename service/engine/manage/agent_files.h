#pragma once

#include <filesystem>
#include <map>

#include "service/engine/manage/agents.h"

namespace contextd {

// Reads a v1::Agent from JSON, if the name ends in .json, or from YAML. `tools` may stand for `tools_json`.
absl::StatusOr<v1::Agent> ReadAgentFile(const std::filesystem::path& file);

// Every .yaml, .yml and .json file in `folder`. An agent's id is its file's name without the ending.
absl::StatusOr<std::map<std::string, std::filesystem::path>> FindAgentFiles(const std::filesystem::path& folder);

// The agents of those files.
absl::StatusOr<Agents::ById> ReadAgentFolder(const std::filesystem::path& folder, const Catalog& catalog);

}  // namespace contextd
