#include "service/cli/replay/pricing.h"

#include "service/formats/usage.h"

namespace contextd {

Pricing Pricing::Of(const Transcript& transcript, std::string model, const v1::GetModelResponse& facts,
                    bool as_logged) {
  constexpr int kHour = 3600;
  const v1::CacheRules& cache = facts.model().cache();
  Pricing pricing{.model = std::move(model),
                  .input_price = facts.has_input_price() ? std::optional(facts.input_price()) : std::nullopt,
                  .read_price = cache.read_price(),
                  .write_price = facts.model().min_cached_tokens() > 0 ? cache.write_price() : 1,
                  .seconds = cache.seconds(),
                  .timed = std::ranges::any_of(transcript.messages, &v1::Message::has_time)};
  if (!as_logged || transcript.bills.empty()) return pricing;
  if (transcript.tools_json.empty()) pricing.first_billed = transcript.bills.front().input_tokens();
  for (const v1::Usage& bill : transcript.bills) {
    pricing.logged_tokens += bill.input_tokens();
    pricing.logged_cached += bill.cached_input_tokens();
    pricing.logged_cost += InputCost(bill, cache);
    pricing.long_cache |= bill.long_cache_write_tokens() > 0;
  }
  if (pricing.long_cache) std::tie(pricing.seconds, pricing.write_price) = std::pair(kHour, cache.long_write_price());
  return pricing;
}

double Pricing::Dollars(double cost) const { return cost * input_price.value_or(0) / 1e6; }

}  // namespace contextd
