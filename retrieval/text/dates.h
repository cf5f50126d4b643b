#pragma once

#include <optional>

#include "absl/strings/string_view.h"
#include "absl/time/civil_time.h"
#include "absl/time/time.h"

namespace contextd {

// A run of days.
struct Period {
  // Whether `day` is in it, or at most `slack` days after it.
  bool Holds(absl::CivilDay day, int slack = 0) const;

  absl::CivilDay first;
  absl::CivilDay last;
  // No year was named, as in "in June": the same days of any year will do.
  bool any_year = false;
  // Where its days begin and end.
  absl::TimeZone zone;
};

// The first date or period that `text` names, in English or Chinese: "7 May 2023", "the past 7 days", "上周", "三天前".
// Dates with slashes are ambiguous and are not read. Weeks start on Monday.
std::optional<Period> FindPeriod(absl::string_view text, absl::CivilDay today);

// The same for someone who says it at `now` in `zone`.
inline std::optional<Period> FindPeriod(absl::string_view text, absl::Time now, absl::TimeZone zone) {
  std::optional<Period> period = FindPeriod(text, absl::ToCivilDay(now, zone));
  if (period) period->zone = zone;
  return period;
}

}  // namespace contextd
