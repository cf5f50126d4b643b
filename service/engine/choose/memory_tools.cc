#include "service/engine/choose/memory_tools.h"

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "base/time_zone.h"
#include "base/unicode.h"
#include "memory/long_term/ranking.h"
#include "memory/session/message.h"
#include "service/engine/checks.h"
#include "service/engine/choose/shown.h"

namespace contextd {
namespace {

constexpr size_t kOnOnePage = 12;
constexpr size_t kQueryBytes = 1000;
constexpr const char* kLoading = "memory is still loading; try again later";

absl::StatusOr<std::optional<Period>> DatesIn(const Json& arguments, absl::TimeZone zone) {
  constexpr int kLastYear = 9999;
  Period period{absl::CivilDay(), absl::CivilDay(kLastYear), false, zone};
  for (const auto& [name, day] : {std::pair("from", &period.first), std::pair("to", &period.last)}) {
    if (!arguments[name].text.empty() && !absl::ParseCivilTime(arguments[name].text, day))
      return Invalid(name, ": must be a date such as 2026-03-02");
  }
  return arguments["from"].text.empty() && arguments["to"].text.empty() ? std::nullopt : std::optional(period);
}

}  // namespace

absl::StatusOr<std::string> MemoryTools::Search(const Json& arguments) {
  if (chooser_.input.request.recall() == v1::RECALL_MODE_NEVER) return Invalid("memory is turned off");
  const absl::Time now = absl::FromUnixMicros(session_.record.updated());
  const absl::TimeZone zone = ZoneNamed(session_.record.time_zone());
  const std::string subject(Prefix(arguments["query"].text, kQueryBytes));
  const std::string words = FoldCase(Prefix(arguments["words"].text, kQueryBytes));
  ASSIGN_OR_RETURN(const std::optional<Period> dates, DatesIn(arguments, zone));
  if (IsBlank(subject) && IsBlank(words) && !dates)
    return Invalid("query: is required, unless there are words or dates");
  int page = 1;
  if (!arguments["page"].is_null() && (!absl::SimpleAtoi(arguments["page"].text, &page) || page < 1))
    return Invalid("page: must be 1 or more");

  MemoryQuery query{.question = {IsBlank(subject) ? words : subject},
                    .period = dates ? dates : FindPeriod(subject, now, zone),
                    .now = now,
                    .scope = session_.record.scope()};
  // Without a subject, all that passes is listed, newest first.
  query.lists = IsBlank(subject);
  if (query.lists) query.vector = Vector();
  // Pages are cut from one ranking, which has what earlier pages have shown.
  query.accepts = [&, accepts = NotInWindow(session_, chooser_.input.agent)](const storage::Memory& memory) {
    return accepts(memory) && (!dates || dates->Holds(DayOf(memory, zone))) &&
           (words.empty() || absl::StrContains(FoldCase(memory.text()), words));
  };
  size_t pages = 0;
  query.narrow = [&](std::vector<Recalled>& ranked) {
    std::erase_if(ranked, [](const Recalled& each) { return each.score <= 0; });
    if (!query.lists) KeepAboveFloor(ranked);
    pages = (ranked.size() + kOnOnePage - 1) / kOnOnePage;
    ranked.erase(ranked.begin(), ranked.begin() + std::min((page - 1) * kOnOnePage, ranked.size()));
    ranked.resize(std::min(ranked.size(), kOnOnePage));
  };
  ASSIGN_OR_RETURN(std::vector<Recalled> found,
                   long_term_.Search(chooser_.call, {session_.key, session_.record.memory_namespace()}, query));
  if (chooser_.call.missed_index) return Invalid(kLoading);
  const absl::flat_hash_set<int64_t> on_show = IdsOnShow(session_);
  const auto is_shown = [&](const MemoryPtr& memory) { return on_show.contains(memory->id()); };
  std::erase_if(found, [&](const Recalled& each) { return is_shown(each.memory); });
  for (Recalled& each : found) std::erase_if(each.companions, is_shown);
  found_.insert(found_.end(), found.begin(), found.end());
  return absl::StrCat(found.empty() ? "Nothing was found beyond what is already shown."
                                    : "What there is room for is in the next <memory> block.",
                      pages > 1 ? absl::StrCat(" This is page ", page, " of ", pages, ".") : "");
}

absl::StatusOr<std::string> MemoryTools::Forget(const Json& arguments) {
  v1::ForgetSubjectRequest request;
  request.set_words(arguments["words"].text);
  if (request.words().empty()) request.set_subject(arguments["subject"].text);
  request.set_preview(chooser_.input.request.preview());
  RETURN_IF_ERROR(CheckForgetting(request));
  const absl::StatusOr<std::vector<storage::Memory>> taken =
      long_term_.Withhold(chooser_.call, {session_.key, session_.record.memory_namespace()}, request,
                          absl::FromUnixMicros(session_.record.updated()));
  if (chooser_.call.missed_index) return Invalid(kLoading);
  RETURN_IF_ERROR(taken.status());
  for (const storage::Memory& memory : *taken) withheld_.push_back(memory.id());
  std::erase_if(found_, [&](const Recalled& each) { return std::ranges::count(withheld_, each.id) > 0; });
  return taken->empty() ? "Nothing more is remembered of that."
                        : absl::StrCat(taken->size(), " lines are now kept out of later conversations.");
}

}  // namespace contextd
