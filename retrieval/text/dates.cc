#include "retrieval/text/dates.h"

#include <re2/re2.h>

#include <array>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace contextd {
namespace {

using absl::CivilDay;
using absl::CivilMonth;

int Number(const std::string& digits, int otherwise = 0) {
  int number = 0;
  return absl::SimpleAtoi(digits, &number) ? number : otherwise;
}

// Rewrites both languages into the few lower-case English forms that are read below.
std::string Normalise(absl::string_view text) {
  std::string plain(text);
  if (std::ranges::all_of(plain, absl::ascii_isascii)) return absl::AsciiStrToLower(plain);
  static const LazyRE2 kTens = {"([二三])十([一二三四五六七八九])"};
  static const LazyRE2 kTeens = {"十([一二三四五六七八九])"};
  RE2::GlobalReplace(&plain, *kTens, R"(\1\2)");
  RE2::GlobalReplace(&plain, *kTeens, R"(1\1)");
  absl::StrReplaceAll({{"一", "1"},
                       {"二", "2"},
                       {"两", "2"},
                       {"三", "3"},
                       {"四", "4"},
                       {"五", "5"},
                       {"六", "6"},
                       {"七", "7"},
                       {"八", "8"},
                       {"九", "9"},
                       {"十", "10"},
                       {"二十", "20"},
                       {"三十", "30"},
                       {"星期", "周"},
                       {"礼拜", "周"},
                       {"个", ""},
                       {"个月", "个月"}},  // A count of months must not become a month of the year.

                      &plain);
  // 前 ends these words, so 当前天气 does not hold 前天.
  static const LazyRE2 kEndsInQian = {"[当目以之提从此先眼]前"};
  RE2::GlobalReplace(&plain, *kEndsInQian, R"(\0 )");
  static const LazyRE2 kRecent = {R"((?:最近|过去的?|近|这)(\d+|几|半)(天|周|个月|年))"};
  for (std::string count, unit; RE2::PartialMatch(plain, *kRecent, &count, &unit);) {
    const char* english = unit == "天" ? " days " : unit == "周" ? " weeks " : unit == "年" ? " years " : " months ";
    RE2::Replace(&plain, *kRecent,
                 count != "半"  ? absl::StrCat(" past ", count == "几" ? "few" : count, english)
                 : unit == "年" ? " past 6 months "
                                : " past 15 days ");
  }
  absl::StrReplaceAll({{"今天", " today "},          {"昨天", " yesterday "},        {"昨晚", " yesterday "},
                       {"前天", " 2 days ago "},     {"大前天", " 3 days ago "},     {"上上周", " 2 weeks ago "},
                       {"上周", " last week "},      {"这周", " this week "},        {"本周", " this week "},
                       {"上上月", " 2 months ago "}, {"上上个月", " 2 months ago "}, {"上月", " last month "},
                       {"上个月", " last month "},   {"这个月", " this month "},     {"本月", " this month "},
                       {"去年", " last year "},      {"今年", " this year "},        {"前年", " 2 years ago "},
                       {"大前年", " 3 years ago "},  {"天前", " days ago "},         {"周前", " weeks ago "},
                       {"个月前", " months ago "},   {"年前", " years ago "}},
                      &plain);
  return absl::AsciiStrToLower(plain);
}

// The day, week, month or year that lies `back` of them before today's.
Period Before(CivilDay today, const std::string& unit, int back) {
  if (unit == "day") return {today - back, today - back};
  if (unit == "week") {
    const CivilDay monday = absl::PrevWeekday(today + 1, absl::Weekday::monday) - (7 * back);
    return {monday, monday + 6};
  }
  if (unit == "month") return {CivilMonth(today) - back, CivilDay(CivilMonth(today) - back + 1) - 1};
  return {CivilDay(today.year() - back, 1, 1), CivilDay(today.year() - back, 12, 31)};
}

// `count` is digits or a word.
int CountOf(std::string count) {
  absl::StrReplaceAll({{"two", "2"},
                       {"three", "3"},
                       {"four", "4"},
                       {"five", "5"},
                       {"six", "6"},
                       {"seven", "7"},
                       {"eight", "8"},
                       {"nine", "9"},
                       {"ten", "10"},
                       {"couple of", "3"},
                       {"few", "5"},
                       {"several", "7"}},
                      &count);
  return Number(count, 1);
}

// So many days, weeks, months or years that end today.
Period Latest(CivilDay today, const std::string& unit, int count) {
  if (unit == "day" || unit == "week") return {today - (count * (unit == "day" ? 1 : 7)), today};
  return {CivilDay(today.year(), today.month() - (count * (unit == "month" ? 1 : 12)), today.day()), today};
}

std::optional<Period> Relative(const std::string& text, CivilDay today) {
  constexpr absl::string_view kCount =
      R"((\b\d{1,3}|\b(?:a|one|two|three|four|five|six|seven|eight|nine|ten|couple of|few|several)))";
  static const RE2 kAgo(absl::StrCat(kCount, R"( +(day|week|month|year)s? ago\b)"));
  static const RE2 kSpan(absl::StrCat("(?:(?:past|last|previous) ", kCount,
                                      R"(|\bpast|\b(?:in|over) the last) (day|week|month|year)s?\b)"));
  static const LazyRE2 kLast = {R"(\b(last|this) (week|month|year)(?:end)?\b)"};
  static const LazyRE2 kWeekday = {R"(\b(?:last|on) (mon|tue|wed|thu|fri|sat|sun)[a-z]{0,3}day\b)"};
  static const LazyRE2 kDay = {R"(\b(today|day before yesterday|yesterday|last night)\b)"};
  std::string count;
  std::string unit;
  if (RE2::PartialMatch(text, kSpan, &count, &unit)) return Latest(today, unit, CountOf(count));
  if (RE2::PartialMatch(text, kAgo, &count, &unit)) {
    // "A few days ago" names no one day.
    const bool rough = count == "couple of" || count == "few" || count == "several";
    return rough ? Latest(today, unit, CountOf(count)) : Before(today, unit, CountOf(count));
  }
  if (RE2::PartialMatch(text, *kLast, &count, &unit)) return Before(today, unit, count == "last" ? 1 : 0);
  if (RE2::PartialMatch(text, *kWeekday, &unit)) {
    const auto weekday = static_cast<absl::Weekday>(absl::string_view("montuewedthufrisatsun").find(unit) / 3);
    return Before(absl::PrevWeekday(today, weekday), "day", 0);
  }
  if (!RE2::PartialMatch(text, *kDay, &unit)) return std::nullopt;
  return Before(today, "day", unit == "day before yesterday" ? 2 : static_cast<int>(unit != "today"));
}

// `year` and `day` may be 0.
std::optional<Period> InMonth(int year, int month, int day) {
  if (month < 1 || month > 12 || day > 31) return std::nullopt;
  constexpr int kLeapYear = 2000;
  const CivilDay first(year == 0 ? kLeapYear : year, month, std::max(day, 1));
  return Period{first, day > 0 ? first : CivilDay(CivilMonth(first) + 1) - 1, year == 0};
}

std::optional<Period> InNamedMonth(const std::string& text, CivilDay today, int year_in_words) {
  static const LazyRE2 kDate = {
      R"((?:\b(last|in|during|since|of|early|late|this) |\b(\d{1,2})(?:st|nd|rd|th)? (?:of )?|\b))"
      R"((jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?)"
      R"(|nov(?:ember)?|dec(?:ember)?)\b(?: (\d{1,2})(?:st|nd|rd|th)?\b)?(?:(?:,? ?| of )(\d{4})\b)?)"};
  std::array<std::string, 5> parts;
  auto& [lead, day_before, name, day_after, year] = parts;
  for (re2::StringPiece rest(text); RE2::FindAndConsume(&rest, *kDate, &lead, &day_before, &name, &day_after, &year);) {
    // Alone, "may" and "march" are as likely to be verbs.
    if (absl::StrCat(lead == "this" && name == "may" ? "" : lead, day_before, day_after, year).empty()) continue;
    const auto month =
        static_cast<int>(absl::string_view("janfebmaraprmayjunjulaugsepoctnovdec").find(name.substr(0, 3)) / 3) + 1;
    const int this_year = static_cast<int>(today.year());
    const int implied = lead == "last" ? this_year - (month >= today.month() ? 1 : 0) : year_in_words;
    return InMonth(Number(year, implied), month, Number(day_before, Number(day_after)));
  }
  return std::nullopt;
}

std::optional<Period> Named(const std::string& plain, CivilDay today) {
  static const LazyRE2 kIso = {R"(\b(\d{4})-(\d\d)-(\d\d)\b)"};
  static const LazyRE2 kChinese = {R"((?:(\d{4}) ?年 ?)?(\d{1,2}) ?月份?(?: ?(\d{1,2}) ?[日号])?)"};
  static const LazyRE2 kYear = {R"(\b(?:in|of|during|since) ((?:19|20)\d\d)\b|((?:19|20)\d\d)年)"};
  const std::optional<Period> relative = Relative(plain, today);
  // As in "March last year" and 去年三月.
  const bool is_year =
      relative && relative->last - relative->first > 31 && relative->last == CivilDay(relative->first.year(), 12, 31);
  const int year_in_words = is_year ? static_cast<int>(relative->first.year()) : 0;

  std::string year;
  std::string month;
  std::string day;
  if (RE2::PartialMatch(plain, *kIso, &year, &month, &day) ||
      RE2::PartialMatch(plain, *kChinese, &year, &month, &day)) {
    return InMonth(Number(year, year_in_words), Number(month), Number(day));
  }
  if (const std::optional<Period> named = InNamedMonth(plain, today, year_in_words)) return named;
  std::string chinese_year;
  if (!RE2::PartialMatch(plain, *kYear, &year, &chinese_year)) return relative;
  return Before(CivilDay(Number(year + chinese_year), 1, 1), "year", 0);
}

}  // namespace

bool Period::Holds(CivilDay day, int slack) const {
  if (!any_year) return first <= day && day <= last + slack;
  const CivilDay start(day.year(), first.month(), first.day());
  const CivilDay latest = start <= day ? start : CivilDay(day.year() - 1, first.month(), first.day());
  return day - latest <= last - first + slack;
}

std::optional<Period> FindPeriod(absl::string_view text, CivilDay today) {
  static const LazyRE2 kSince = {
      R"(\bsince +(?:last |yesterday|\d|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)\w*\b)|以来)"};
  const std::string plain = Normalise(text);
  const std::optional<Period> named = Named(plain, today);
  if (!named || !RE2::PartialMatch(plain, *kSince)) return named;
  const auto in_year = [&](absl::civil_year_t year) {
    return CivilDay(year, named->first.month(), named->first.day());
  };
  const CivilDay latest = in_year(today.year() - (in_year(today.year()) > today ? 1 : 0));
  return Period{named->any_year ? latest : named->first, today};
}

}  // namespace contextd
