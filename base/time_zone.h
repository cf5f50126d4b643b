#pragma once

#include <optional>
#include <string>

#include "absl/time/time.h"

namespace contextd {

// By its name in the tz database, such as "Asia/Shanghai", or by an offset, such as "+08:00".
std::optional<absl::TimeZone> FindZone(const std::string& name);

// UTC if the name is empty, or unknown on this machine.
inline absl::TimeZone ZoneNamed(const std::string& name) { return FindZone(name).value_or(absl::UTCTimeZone()); }

// "[2026-03-02]".
inline std::string DateLine(absl::Time time, absl::TimeZone zone) { return absl::FormatTime("[%Y-%m-%d]", time, zone); }

}  // namespace contextd
