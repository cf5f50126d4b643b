#include "service/cli/run/launcher.h"

#include <cstdlib>
#include <fstream>
#include <ranges>

#include "absl/strings/strip.h"
#include "base/status.h"
#include "base/yaml.h"
#include "re2/re2.h"
#include "service/http/proxy/routes.h"

namespace contextd {
namespace {

constexpr absl::string_view kLaunchers =
#include "service/cli/run/launchers.yaml.inc"
    ;

bool Counts(const std::string& text) { return !text.empty() && text != "0" && text != "false"; }

// A -c after a subcommand replaces those before it, so this one goes beside the last.
void AddOption(const std::string& option, std::vector<std::string>& command) {
  const std::vector<GivenFlag> given = FindFlags(command, {"-c", "--config"});
  command.insert(command.begin() + static_cast<ptrdiff_t>(given.empty() ? 1 : given.back().end), {"-c", option});
}

// A company's proxy cannot reach this machine's loopback.
void ExemptLoopback(Launch& launch) {
  if (std::ranges::none_of(
          std::array{"http_proxy", "HTTP_PROXY", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"}, std::getenv))
    return;
  const auto value_of = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string(value != nullptr ? value : "");
  };
  const std::string lower = value_of("no_proxy");
  const std::string held = lower.empty() ? value_of("NO_PROXY") : lower;
  // A star counts only when it stands alone.
  launch.variables["no_proxy"] = launch.variables["NO_PROXY"] =
      held == "*" ? held : absl::StrCat(held, held.empty() ? "" : ",", "127.0.0.1");
}

}  // namespace

bool Launcher::Applies(const Json& rule) const {
  const std::string value = settings_.Expand(rule["if"].text);
  const bool holds = rule["if"].is_null() || (rule["is"].is_null() ? Counts(value) && value != rule["but"].text
                                                                   : RE2::FullMatch(value, rule["is"].text));
  return holds && !Counts(settings_.Expand(rule["unless"].text));
}

absl::StatusOr<Launcher> Launcher::For(const std::vector<std::string>& command) {
  static const Json* const kAll = new Json(ParseYaml(kLaunchers).value());
  static const LazyRE2 kUrl = {R"((https?://[^/?#\s]+)([^?#\s]*?)/?)"};
  const std::string program = std::filesystem::path(command.front()).filename();
  Launcher launcher;
  launcher.command_ = command;
  launcher.entry_ = &*std::find_if(kAll->items.begin(), kAll->items.end() - 1,
                                   [&](const Json& each) { return each["program"].text == program; });
  const Json& entry = *launcher.entry_;
  ASSIGN_OR_RETURN(launcher.settings_, Settings::Read(entry["settings"], command));
  for (const Json& rule : entry["cannot"].items) {
    if (launcher.Applies(rule)) return absl::FailedPreconditionError(rule["why"].text);
  }
  for (const Json& rule : entry["routes"].items) {
    for (const std::string& key :
         rule["each"].is_null() ? std::vector<std::string>(1) : launcher.settings_.KeysAt(rule["each"].text)) {
      launcher.settings_.names["key"] = key;
      if (!launcher.Applies(rule)) continue;
      Route& route = launcher.routes_.emplace_back(Route{&rule, key});
      if (!rule["was"].is_null() &&
          !RE2::FullMatch(launcher.settings_.Expand(rule["was"].text), *kUrl, &route.origin, &route.path))
        return Invalid("a base URL that it has is not http or https, or has a query");
    }
  }
  return launcher;
}

std::vector<std::string> Launcher::Origins() const {
  std::vector<std::string> origins;
  for (const Route& route : routes_) {
    if (!route.origin.empty() && std::ranges::count(origins, route.origin) == 0) origins.push_back(route.origin);
  }
  return origins;
}

absl::Status Launcher::Merge(const Json& merge, const Settings& settings, const std::filesystem::path& folder,
                             Launch& launch) const {
  const std::string& into = merge["into"].text;
  const std::string name = into.substr(1);
  ASSIGN_OR_RETURN(Json json,
                   launch.variables.contains(name) ? Json::Parse(launch.variables[name]) : settings.ReadSource(into));
  SetAt(settings.Expand(merge["key"].text), Json::String(settings.Expand(merge["value"].text)), json);
  if (into.starts_with('$')) {
    launch.variables[name] = json.Dump();
    return absl::OkStatus();
  }
  // Settings may hold a key, which any process could read in an argument.
  const std::string file = folder / "settings.json";
  if (!(std::ofstream(file) << json.Dump() << std::flush)) return absl::UnavailableError("cannot write " + file);
  const std::vector<GivenFlag> given = FindFlags(command_, {into});
  std::vector<std::string>& command = launch.command;
  for (const GivenFlag& flag : std::views::reverse(given))
    command.erase(command.begin() + static_cast<ptrdiff_t>(flag.begin),
                  command.begin() + static_cast<ptrdiff_t>(flag.end));
  command.insert(command.begin() + 1, {into, file});
  return absl::OkStatus();
}

absl::StatusOr<Launch> Launcher::Through(const std::map<std::string, std::string>& proxies,
                                         const std::filesystem::path& folder) const {
  Launch launch{command_};
  Settings settings = settings_;
  for (const Route& route : routes_) {
    const Json& entry = *route.entry;
    const auto proxy = proxies.find(route.origin);
    settings.names = {{"key", route.key}, {"url", proxy != proxies.end() ? proxy->second + route.path : ""}};
    for (const Json& variable : entry["variables"].items)
      launch.variables[variable.key] = settings.Expand(variable.text);
    for (const Json& variable : entry["keep"].items) {
      if (std::ranges::count(kMakers, route.origin, &Upstream::url) > 0 && std::getenv(variable.key.c_str()) == nullptr)
        launch.variables[variable.key] = variable.text;
    }
    if (!entry["option"].is_null()) AddOption(settings.Expand(entry["option"].text), launch.command);
    if (!entry["merge"].is_null()) RETURN_IF_ERROR(Merge(entry["merge"], settings, folder, launch));
  }
  ExemptLoopback(launch);
  return launch;
}

}  // namespace contextd
