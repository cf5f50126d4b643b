#include "service/agent/agent.h"

#include <algorithm>

#include "absl/strings/str_split.h"
#include "base/fingerprint.h"
#include "base/status.h"
#include "base/yaml.h"
#include "memory/session/tool_names.h"
#include "retrieval/tool_router.h"
#include "service/agent/output_options.h"
#include "service/formats/tokens.h"
#include "service/formats/tools.h"

namespace contextd {
namespace {

constexpr absl::string_view kBuiltInTools =
#include "service/agent/built_in_tools.yaml.inc"
    ;
// Unless the agent's tool_options say otherwise.
constexpr int kExpandedTokens = 1500;

constexpr int kMostCollections = 16;
constexpr int kMostProfileFields = 32;

absl::Status CheckNames(const google::protobuf::RepeatedPtrField<std::string>& names, int most,
                        absl::string_view field) {
  if (names.size() > most) return Invalid("agent.retrieval.", field, ": more than ", most);
  for (int i = 0; i < names.size(); ++i) {
    if (names[i].empty()) return Invalid("agent.retrieval.", field, "[", i, "]: is empty");
    if (std::ranges::count(names, names[i]) > 1) return Invalid("agent.retrieval.", field, "[", i, "]: is given twice");
  }
  return absl::OkStatus();
}

absl::Status CheckToolOptions(const Agent& agent, const std::string& tool, const v1::ToolOptions& options) {
  const std::string path = absl::StrCat("agent.tool_options[", tool, "]");
  if (!agent.tools().empty() && !agent.FindTool(tool)) return Invalid(path, ": the agent has no such tool");
  if (!v1::ToolKind_IsValid(options.kind())) return Invalid(path, ".kind: ", options.kind(), " is not a kind of tool");
  if (!options.argument().empty() && options.kind() == v1::TOOL_KIND_UNSPECIFIED)
    return Invalid(path, ".argument: needs a kind");
  if (options.verbatim() && !options.fields().empty()) return Invalid(path, ": a verbatim tool cannot have fields");
  for (const std::string& field : options.fields()) {
    for (const absl::string_view step : absl::StrSplit(field, '.')) {
      if (step.empty()) return Invalid(path, ".fields: \"", field, "\" is not a dotted path such as \"items.price\"");
    }
  }
  return CheckFigures(options, path);
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Agent>> Agent::Compile(const v1::Agent& definition, const Catalog& catalog) {
  RETURN_IF_ERROR(CheckFigures(definition, "agent"));
  if (!v1::Retention_IsValid(definition.history().retention()))
    return Invalid("agent.history.retention: not a retention");
  auto agent = std::make_shared<Agent>();
  agent->definition_ = definition;
  ASSIGN_OR_RETURN(agent->settings_, catalog.FindProfile(definition.profile()));
  if (definition.history().has_detail() && !agent->settings_.automatic())
    return Invalid(
        "agent.history.detail: it counts only under the profile auto; set `profile: auto`, or budget.history");
  RETURN_IF_ERROR(agent->CompileTools());
  RETURN_IF_ERROR(CheckOutput(definition.output(), "agent.output"));
  if (definition.has_max_tools()) agent->settings_.set_max_tools(definition.max_tools());
  agent->settings_.mutable_budget()->MergeFrom(definition.budget());
  agent->settings_.mutable_history()->MergeFrom(definition.history());
  agent->settings_.mutable_retrieval()->MergeFrom(definition.retrieval());

  RETURN_IF_ERROR(CheckNames(agent->settings_.retrieval().collections(), kMostCollections, "collections"));
  RETURN_IF_ERROR(CheckNames(agent->settings_.retrieval().profile_fields(), kMostProfileFields, "profile_fields"));

  v1::Budget& budget = *agent->settings_.mutable_budget();
  ASSIGN_OR_RETURN(agent->guidance_, Guidance::Compile(definition, budget.guidance(), catalog.counter()));
  if (agent->guidance_.empty()) budget.clear_guidance();
  ASSIGN_OR_RETURN(agent->input_, InputShaper::Compile(definition.input(), budget.task()));
  agent->fingerprint_ = agent->ShapeFingerprint();
  return agent;
}

bool Agent::names_originals() const {
  const auto expands = [](const auto& tool) { return tool.second == v1::BUILT_IN_TOOL_EXPAND_RESULT; };
  return settings_.history().name_originals() || std::ranges::any_of(built_in_, expands);
}

bool Agent::keeps_given() const {
  const v1::HistoryOptions& history = settings_.history();
  return settings_.automatic() && !definition_.budget().has_history() && !history.has_summaries_tokens() &&
         history.retention() <= v1::RETENTION_ROLLING;
}

uint64_t Agent::ShapeFingerprint() const {
  v1::Agent shaping;
  shaping.set_system(definition_.system());
  shaping.set_max_tools(settings_.max_tools());
  *shaping.mutable_history() = settings_.history();
  *shaping.mutable_tool_options() = definition_.tool_options();
  *shaping.mutable_rules() = definition_.rules();
  *shaping.mutable_examples() = definition_.examples();
  if (input_.enabled()) *shaping.mutable_input() = definition_.input();
  if (definition_.input().index_documents()) shaping.mutable_budget()->set_task(settings_.budget().task());
  uint64_t fingerprint = Fingerprint(shaping);
  for (const size_t tool : offer_order_) fingerprint = Fingerprint(tools_[tool], fingerprint);
  return fingerprint;
}

absl::Status Agent::CompileTools() {
  ASSIGN_OR_RETURN(tools_, ReadTools(definition_.tools_json()));
  std::vector<std::string> names(tools_.size());
  std::ranges::transform(tools_, names.begin(), &v1::Tool::name);
  std::ranges::sort(tools_, {}, &v1::Tool::name);
  RETURN_IF_ERROR(AddBuiltInTools());
  for (const auto& [name, kind] : built_in_) names.push_back(name);
  if (!settings_.automatic()) std::ranges::sort(names);
  for (const std::string& name : names) offer_order_.push_back(FindTool(name).value_or(0));
  std::map<std::string, storage::DeclaredTool> declared;
  for (const v1::Tool& tool : tools_) {
    // A hint that only repeats what the name says would be stored with every session for nothing.
    if (tool.has_read_only() && tool.read_only() != OnlyReads(tool.name(), {}))
      declared[tool.name()].set_read_only(tool.read_only());
  }
  for (const auto& [name, kind] : built_in_) declared[name].set_read_only(true);
  for (const auto& [tool, options] : definition_.tool_options()) {
    RETURN_IF_ERROR(CheckToolOptions(*this, tool, options));
    if (options.has_read_only()) declared[tool].set_read_only(options.read_only());
    if (!options.fields().empty()) *declared[tool].mutable_fields() = options.fields();
    if (options.max_tokens() > 0) declared[tool].set_max_tokens(options.max_tokens());
    if (options.kind() == v1::TOOL_KIND_UNSPECIFIED) continue;
    declared[tool].set_kind(options.kind());
    declared[tool].set_argument(options.argument());
  }
  for (auto& [name, tool] : declared) {
    tool.set_name(name);
    declared_tools_.Add(std::move(tool));
  }
  for (size_t tool = 0; tool < tools_.size(); ++tool) {
    const auto found = definition_.tool_options().find(tools_[tool].name());
    if (found == definition_.tool_options().end()) continue;
    if (found->second.pinned()) tool_triggers_.Pin(tool);
    RETURN_IF_ERROR(tool_triggers_.Add(tool, found->second, absl::StrCat("agent.tool_options[", found->first, "]")));
  }
  return absl::OkStatus();
}

absl::Status Agent::AddBuiltInTools() {
  if (definition_.built_in_tools().empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Json all, ParseYaml(kBuiltInTools));
  for (const int kind : definition_.built_in_tools()) {
    if (kind < 1 || kind > std::ssize(all.items))
      return Invalid("agent.built_in_tools: ", kind, " is not a built-in tool");
    ASSIGN_OR_RETURN(const std::vector<v1::Tool> read, ReadTools(absl::StrCat("[", all.items[kind - 1].Dump(), "]")));
    const v1::Tool& tool = read.front();
    if (FindTool(tool.name()))
      return Invalid("agent.built_in_tools: the agent already has a tool named \"", tool.name(), "\"");
    tools_.insert(std::ranges::upper_bound(tools_, tool.name(), {}, &v1::Tool::name), tool);
    built_in_[tool.name()] = static_cast<v1::BuiltInTool>(kind);
  }
  return absl::OkStatus();
}

v1::BuiltInTool Agent::FindBuiltIn(absl::string_view name) const {
  const auto found = built_in_.find(std::string(name));
  return found == built_in_.end() ? v1::BUILT_IN_TOOL_UNSPECIFIED : found->second;
}

std::optional<size_t> Agent::FindTool(absl::string_view name) const {
  const auto found = std::ranges::partition_point(tools_, [&](const v1::Tool& tool) { return tool.name() < name; });
  if (found == tools_.end() || found->name() != name) return std::nullopt;
  return found - tools_.begin();
}

std::optional<size_t> Agent::FindSentTool(absl::string_view name) const {
  if (const std::optional<size_t> tool = FindTool(name)) return tool;
  const auto found = std::ranges::find_if(tools_, [&](const v1::Tool& tool) {
    return SentName(tool.name(), v1::FORMAT_OPENAI_CHAT) == name || SentName(tool.name(), v1::FORMAT_GEMINI) == name;
  });
  return found == tools_.end() ? std::nullopt : std::optional<size_t>(found - tools_.begin());
}

const std::vector<int>& Agent::ToolSizes(const Model& model) const {
  const absl::MutexLock lock(&mutex_);
  std::vector<int>& sizes = tool_sizes_[{model.facts, model.format}];
  while (sizes.size() < tools_.size()) sizes.push_back(ToolTokens(tools_[sizes.size()], model));
  return sizes;
}

std::shared_ptr<TextIndex> Agent::router() const {
  const absl::MutexLock lock(&mutex_);
  if (!router_) router_ = IndexTools(tools_);
  return router_;
}

std::vector<v1::Finding> Agent::RememberedFindings(uint64_t key,
                                                   absl::FunctionRef<std::vector<v1::Finding>()> find) const {
  {
    const absl::MutexLock lock(&mutex_);
    if (findings_.first == key) return findings_.second;
  }
  std::vector<v1::Finding> findings = find();
  const absl::MutexLock lock(&mutex_);
  findings_ = {key, findings};
  return findings;
}

v1::ToolOptions Agent::OptionsFor(const std::string& tool) const {
  const auto found = definition_.tool_options().find(tool);
  v1::ToolOptions options = found == definition_.tool_options().end() ? v1::ToolOptions() : found->second;
  if (FindBuiltIn(tool) == v1::BUILT_IN_TOOL_EXPAND_RESULT && options.max_tokens() == 0) {
    options.set_max_tokens(kExpandedTokens);
  }
  if (!options.has_verbatim()) options.set_verbatim(settings_.history().verbatim_results() && options.fields().empty());
  return options;
}

}  // namespace contextd
