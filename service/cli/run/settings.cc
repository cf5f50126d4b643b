#include "service/cli/run/settings.h"

#include <toml++/toml.h>

#include <cstdlib>
#include <sstream>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/rapidjson.h"
#include "base/status.h"
#include "re2/re2.h"

namespace contextd {
namespace {

namespace fs = std::filesystem;

std::string Variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value != nullptr ? value : "";
}

absl::StatusOr<Json> ParseWithComments(const std::string& text) {
  constexpr unsigned kFlags =
      rapidjson::kParseCommentsFlag | rapidjson::kParseTrailingCommasFlag | rapidjson::kParseIterativeFlag;
  rapidjson::StringStream stream(text.c_str());
  rapidjson::StringBuffer plain;
  rapidjson::Writer writer(plain);
  const rapidjson::ParseResult result = rapidjson::Reader().Parse<kFlags>(stream, writer);
  if (result.Code() == rapidjson::kParseErrorDocumentEmpty) return Json();
  if (result.IsError()) return Invalid("it is not JSON");
  return Json::Parse(plain.GetString());
}

absl::StatusOr<Json> ParseToml(const std::string& text) {
  try {
    const toml::table table = toml::parse(text);
    std::ostringstream json;
    json << toml::json_formatter(table);
    return Json::Parse(json.str());
  } catch (const toml::parse_error&) {
    return Invalid("it is not TOML");
  }
}

Json ParseVariables(const std::string& text) {
  static const LazyRE2 kLine = {R"((?m)^\s*(?:export +)?(\w+) *[=:] *["']?([^"'\n]*))"};
  Json variables = Json::Object();
  std::string name;
  std::string value;
  for (re2::StringPiece rest(text); RE2::FindAndConsume(&rest, *kLine, &name, &value);)
    variables.Set(name, Json::String(value));
  return variables;
}

absl::StatusOr<Json> ReadSettingsFile(std::string path) {
  if (path.starts_with("~/")) path.replace(0, 1, Variable("HOME"));
  if (std::error_code error; !fs::is_regular_file(path, error)) return Json();
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path));
  if (path.ends_with(".env")) return ParseVariables(text);
  return Within(path, path.ends_with(".toml") ? ParseToml(text) : ParseWithComments(text));
}

}  // namespace

std::vector<GivenFlag> FindFlags(const std::vector<std::string>& command, const std::vector<std::string>& spellings) {
  std::vector<GivenFlag> found;
  for (size_t at = 1; at < command.size() && command[at] != "--"; ++at) {
    for (const std::string& flag : spellings) {
      if (command[at] == flag && at + 1 < command.size()) found.push_back({at, at + 2, command[at + 1]});
      if (command[at].starts_with(flag + "=")) found.push_back({at, at + 1, command[at].substr(flag.size() + 1)});
    }
  }
  return found;
}

void SetAt(const std::string& dotted_key, Json value, Json& object) {
  Json* at = &object;
  for (const absl::string_view step : absl::StrSplit(dotted_key, '.')) {
    at->type = Json::Type::kObject;
    at = &at->Ensure(step);
  }
  value.key = at->key;
  *at = std::move(value);
}

absl::StatusOr<Json> Settings::ReadSource(const std::string& source) const {
  if (source.starts_with('$')) return Within(source, ParseWithComments(Variable(source.substr(1))));
  if (source == "-c") {
    Json all = Json::Object();
    for (const GivenFlag& flag : FindFlags(command_, {"-c", "--config"})) {
      const std::pair<std::string, std::string> pair = absl::StrSplit(flag.value, absl::MaxSplits('=', 1));
      const absl::StatusOr<Json> parsed = ParseToml("value=" + pair.second);
      SetAt(pair.first, parsed.ok() ? (*parsed)["value"] : Json::String(pair.second), all);
    }
    return all;
  }
  if (source.starts_with("--")) {
    const std::string value = ValueOf(source);
    return value.starts_with('{') ? Within(source, ParseWithComments(value)) : ReadSettingsFile(value);
  }
  return ReadSettingsFile(Expand(source));
}

absl::StatusOr<Settings> Settings::Read(const Json& groups, std::vector<std::string> command) {
  Settings settings;
  settings.command_ = std::move(command);
  std::error_code error;
  const fs::path here = fs::current_path(error);
  for (const Json& group : groups.items) {
    for (const Json& source : group.items) {
      const bool climbs = source.text.starts_with('^');
      for (fs::path folder = here;; folder = folder.parent_path()) {
        // In the home folder, a project's settings are the user's own.
        const bool is_own = source.text.starts_with('.') && here == Variable("HOME") && group.key == "fixed";
        ASSIGN_OR_RETURN(
            Json read,
            is_own ? Json() : settings.ReadSource(climbs ? (folder / source.text.substr(1)).string() : source.text));
        settings.groups_[group.key].push_back(std::move(read));
        if (!climbs || folder == folder.parent_path()) break;
      }
    }
  }
  return settings;
}

std::vector<const Json*> Settings::At(const std::string& place) const {
  const std::pair<std::string, std::string> parts = absl::StrSplit(place, absl::MaxSplits(':', 1));
  std::vector<const Json*> found;
  const auto group = groups_.find(parts.first);
  if (group == groups_.end()) return found;
  for (const Json& source : group->second) {
    const Json* at = &source;
    for (const absl::string_view step : absl::StrSplit(parts.second, '.')) at = &(*at)[step];
    if (!at->is_null()) found.push_back(at);
  }
  return found;
}

std::vector<std::string> Settings::KeysAt(const std::string& place) const {
  std::vector<std::string> keys;
  for (const Json* object : At(place)) {
    for (const Json& member : object->items) {
      if (std::ranges::count(keys, member.key) == 0) keys.push_back(member.key);
    }
  }
  return keys;
}

std::string Settings::ValueOf(const std::string& place) const {
  if (place.starts_with('\'')) return place.substr(1, place.size() - 2);
  if (place.starts_with('$')) return Variable(place.substr(1));
  if (place.starts_with('-')) {
    const std::vector<GivenFlag> given = FindFlags(command_, {place});
    return given.empty() ? "" : given.back().value;
  }
  if (const auto named = names.find(place); named != names.end()) return named->second;
  const std::vector<const Json*> found = At(place);
  return found.empty() ? "" : found.front()->text;
}

std::string Settings::Expand(std::string text) const {
  // From the right, so that inner braces come first and no value is expanded in its turn.
  for (size_t open = text.size(); open > 0 && (open = text.rfind('{', open - 1)) != std::string::npos;) {
    const size_t close = text.find('}', open);
    if (close == std::string::npos) continue;
    std::string value;
    for (const absl::string_view place : absl::StrSplit(text.substr(open + 1, close - open - 1), '|')) {
      if (value.empty()) value = ValueOf(std::string(place));
    }
    text.replace(open, close - open + 1, value);
  }
  return text;
}

}  // namespace contextd
