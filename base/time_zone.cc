#include "base/time_zone.h"

#include <cstdlib>
#include <filesystem>

#include "re2/re2.h"

namespace contextd {

std::optional<absl::TimeZone> FindZone(const std::string& name) {
  static const LazyRE2 kOffset = {R"(([+-])(0\d|1[0-4]):([0-5]\d))"};
  static const LazyRE2 kName = {R"([A-Z][\w+-]{0,30}(?:/[A-Z][\w+-]{0,30}){0,2})"};
  std::string sign;
  int hours = 0;
  int minutes = 0;
  if (RE2::FullMatch(name, *kOffset, &sign, &hours, &minutes))
    return absl::FixedTimeZone((sign == "-" ? -60 : 60) * ((hours * 60) + minutes));
  // Abseil would read any path, and remembers every name that it fails to find.
  static const char* const kNamedFolder = std::getenv("TZDIR");
  const std::filesystem::path folder = kNamedFolder != nullptr ? kNamedFolder : "/usr/share/zoneinfo";
  std::error_code missing;
  absl::TimeZone zone;
  if (RE2::FullMatch(name, *kName) && std::filesystem::is_regular_file(folder / name, missing) &&
      absl::LoadTimeZone(name, &zone)) {
    return zone;
  }
  return std::nullopt;
}

}  // namespace contextd
