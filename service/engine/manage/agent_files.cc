#include "service/engine/manage/agent_files.h"

#include "absl/strings/match.h"
#include "base/files.h"
#include "base/yaml.h"
#include "service/engine/checks.h"

namespace contextd {
namespace {

// A file may give `name` as a value, where the API has it as text in `name`_json.
absl::Status Stringify(const std::string& name, Json& object) {
  if (const Json& value = object[name]; !value.is_null()) {
    if (!object[name + "_json"].is_null()) return Invalid("set ", name, " or ", name, "_json, not both");
    object.Add(name + "_json", Json::String(value.Dump()));
  }
  object.Remove(name);
  return absl::OkStatus();
}

absl::StatusOr<v1::Agent> ParseAgent(absl::string_view text, bool is_json) {
  ASSIGN_OR_RETURN(Json json, is_json ? Json::Parse(text) : ParseYaml(text));
  RETURN_IF_ERROR(Stringify("tools", json));
  for (Json& member : json.items) {
    if (member.key == "output") RETURN_IF_ERROR(Stringify("schema", member));
  }
  v1::Agent agent;
  RETURN_IF_ERROR(JsonToProto(json, agent));
  return agent;
}

}  // namespace

absl::StatusOr<v1::Agent> ReadAgentFile(const std::filesystem::path& file) {
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(file));
  return Within(file.string(), ParseAgent(text, EndingOf(file) == ".json"));
}

absl::StatusOr<std::map<std::string, std::filesystem::path>> FindAgentFiles(const std::filesystem::path& folder) {
  std::map<std::string, std::filesystem::path> files;
  std::error_code error;
  for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(folder, error)) {
    const std::filesystem::path& file = entry.path();
    const std::string ending = EndingOf(file);
    const std::string id = file.stem().string();
    if ((ending != ".yaml" && ending != ".yml" && ending != ".json") || absl::StartsWith(id, ".")) continue;
    RETURN_IF_ERROR(CheckId(id, file.string()));
    if (!files.emplace(id, file).second) return Invalid(folder.string(), ": two files define the agent \"", id, "\"");
  }
  if (error) return absl::ErrnoToStatus(error.value(), absl::StrCat("cannot read ", folder.string()));
  return files;
}

absl::StatusOr<Agents::ById> ReadAgentFolder(const std::filesystem::path& folder, const Catalog& catalog) {
  Agents::ById agents;
  ASSIGN_OR_RETURN(const auto files, FindAgentFiles(folder));
  for (const auto& [id, file] : files) {
    ASSIGN_OR_RETURN(const v1::Agent definition, ReadAgentFile(file));
    ASSIGN_OR_RETURN(agents[id], Within(file.string(), Agent::Compile(definition, catalog)));
  }
  return agents;
}

}  // namespace contextd
