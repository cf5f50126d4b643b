#include "retrieval/text/dates.h"

#include <gtest/gtest.h>

#include <map>

namespace contextd::test {
namespace {

constexpr absl::CivilDay kWednesday(2025, 2, 12);

std::string Read(const std::string& text) {
  const std::optional<Period> period = FindPeriod(text, kWednesday);
  if (!period) return "";
  const size_t year = period->any_year ? 5 : 0;
  return absl::FormatCivilTime(period->first).substr(year) + " " + absl::FormatCivilTime(period->last).substr(year);
}

TEST(Dates, AreReadAlikeInEnglishAndChinese) {
  for (const auto& [period, texts] : std::map<std::string, std::vector<std::string>>{
           {"2023-05-07 2023-05-07", {"on 7 May, 2023", "May 7th 2023?", "at 2023-05-07", "2023年5月7日"}},
           {"2024-03-01 2024-03-31", {"last March", "in March last year", "March 2024", "去年三月", "2024年3月份"}},
           {"2025-01-01 2025-01-31", {"last January", "last month", "a month ago", "上个月", "一个月前"}},
           {"2025-02-03 2025-02-09", {"Last week", "last weekend", "上周", "上个星期"}},
           {"2025-02-11 2025-02-11", {"yesterday", "last Tuesday", "我昨天说的"}},
           {"2025-02-09 2025-02-09", {"three days ago", "3 days ago", "三天前", "大前天"}},
           {"2025-02-10 2025-02-10", {"the day before yesterday", "前天"}},
           {"2025-02-05 2025-02-12",
            {"the past 7 days", "in the last week", "over the last seven days", "过去七天", "最近一周"}},
           {"2025-02-07 2025-02-12", {"the last few days", "a few days ago", "最近五天", "这几天"}},
           {"2024-08-12 2025-02-12", {"the past six months", "近半年"}},
           {"2024-12-01 2024-12-31", {"two months ago", "上上个月"}},
           {"2024-01-01 2024-12-31", {"last year", "during 2024", "去年", "2024年"}},
           {"2024-03-01 2025-02-12", {"since March", "since last March", "去年三月以来"}},
           {"12-01 12-31", {"in December", "十二月"}},
           {"02-29 02-29", {"Feb 29", "二月二十九号"}},
           {"",
            {"May I march on?", "this may help", "order 2024", "3/4/2024", "住一个月", "13月", "当前天气", "我目前年薪",
             "1000 days ago", "2024年前端框架"}}}) {
    for (const std::string& text : texts) EXPECT_EQ(Read(text), period) << text;
  }
}

TEST(Dates, AMonthWithNoYearHoldsThatMonthOfAnyYear) {
  const Period december = FindPeriod("in December", kWednesday).value_or(Period{});
  EXPECT_TRUE(december.Holds(absl::CivilDay(2019, 12, 31)));
  EXPECT_FALSE(december.Holds(absl::CivilDay(2020, 1, 2)));
  EXPECT_TRUE(december.Holds(absl::CivilDay(2020, 1, 2), 7));
}

}  // namespace
}  // namespace contextd::test
