#include "base/json_paths.h"

#include <algorithm>

#include "absl/strings/strip.h"

namespace contextd {
namespace {

Json Keep(const Json& value, const std::vector<absl::string_view>& paths, Projection& tally) {
  if (!value.is_array() && !value.is_object()) return value;
  Json kept{.type = value.type, .key = value.key};
  for (const Json& item : value.items) {
    std::vector<absl::string_view> deeper;
    for (absl::string_view path : paths) {
      if (value.is_array() || (absl::ConsumePrefix(&path, item.key) && absl::ConsumePrefix(&path, ".")))
        deeper.push_back(path);
    }
    if (value.is_object() && std::ranges::count(paths, item.key) > 0) {
      tally.kept = true;
      kept.items.push_back(item);
    } else if (!deeper.empty()) {
      kept.items.push_back(Keep(item, deeper, tally));
    } else {
      tally.dropped = true;
    }
  }
  return kept;
}

}  // namespace

Projection Project(const Json& json, absl::Span<const std::string> paths) {
  Projection projection;
  projection.json = Keep(json, {paths.begin(), paths.end()}, projection);
  return projection;
}

}  // namespace contextd
