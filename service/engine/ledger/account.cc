#include "service/engine/ledger/account.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "service/formats/usage.h"

namespace contextd {
namespace {

// The estimate of the body that did not go out, in the light of how that of the other has turned out.
v1::Usage Corrected(const v1::Usage& other, const v1::Usage& estimate, const v1::Usage& bill) {
  const int size = bill.request_tokens() > 0 ? bill.request_tokens() : bill.input_tokens();
  const double scale = estimate.input_tokens() > 0 ? 1.0 * size / estimate.input_tokens() : 1;
  const double expected = scale * estimate.cached_input_tokens();
  const double hit = std::min(bill.cached_input_tokens(), size);
  const double tokens = scale * other.input_tokens();
  double cached = scale * other.cached_input_tokens();
  // A cache that missed for one body would have missed for the other, and one that had more would have had that too.
  cached = hit < expected / 2 ? cached * hit / expected : std::min(tokens, std::max(cached + hit - expected, 0.0));
  const auto whole = [](double count) {
    return static_cast<int>(std::clamp<double>(std::round(count), 0, std::numeric_limits<int>::max()));
  };
  v1::Usage usage;
  usage.set_input_tokens(whole(tokens));
  const bool caches = other.cache_write_tokens() + other.cached_input_tokens() > 0;
  const bool alike = caches == (estimate.cache_write_tokens() + estimate.cached_input_tokens() > 0);
  if (caches || alike) usage.set_cached_input_tokens(whole(cached));
  // Some providers are listed with a price for writing that their bills never show.
  const bool writes = caches && (bill.cache_write_tokens() > 0 || estimate.cache_write_tokens() == 0);
  if (writes) usage.set_cache_write_tokens(usage.input_tokens() - usage.cached_input_tokens());
  if (other.long_cache_write_tokens() > 0) usage.set_long_cache_write_tokens(usage.cache_write_tokens());
  // What the provider's own tools added would have been billed either way.
  usage.set_input_tokens(whole(tokens + (tokens > 0 ? bill.input_tokens() - size : 0)));
  return usage;
}

}  // namespace

v1::Savings Account(const storage::Entry& entry, const Catalog& catalog) {
  v1::Usage with = entry.with();
  v1::Usage without = entry.without();
  if (entry.has_billed()) {
    v1::Usage& sent = entry.shadow() ? without : with;
    v1::Usage& other = entry.shadow() ? with : without;
    const bool same = sent.SerializeAsString() == other.SerializeAsString();
    other = same ? entry.billed() : Corrected(other, sent, entry.billed());
    sent = entry.billed();
  }
  const v1::CacheRules& prices = catalog.FindModel(entry.model(), v1::FORMAT_UNSPECIFIED).facts->cache();
  v1::Savings savings;
  savings.set_day(DayOf(absl::FromUnixMicros(entry.time())));
  savings.set_model(entry.model());
  savings.set_agent_id(entry.agent_id());
  savings.set_shadow(entry.shadow());
  savings.set_calls(1);
  savings.set_billed_calls(entry.has_billed() ? 1 : 0);
  savings.set_tokens(with.input_tokens());
  savings.set_tokens_without(without.input_tokens());
  savings.set_cost(std::llround(InputCost(with, prices)));
  savings.set_cost_without(std::llround(InputCost(without, prices)));
  if (const std::optional<double> price = catalog.FindInputPrice(entry.model())) savings.set_input_price(*price);
  return savings;
}

void Add(const v1::Savings& more, int times, v1::Savings& sum) {
  sum.set_calls(sum.calls() + (times * more.calls()));
  sum.set_billed_calls(sum.billed_calls() + (times * more.billed_calls()));
  sum.set_tokens(sum.tokens() + (times * more.tokens()));
  sum.set_tokens_without(sum.tokens_without() + (times * more.tokens_without()));
  sum.set_cost(sum.cost() + (times * more.cost()));
  sum.set_cost_without(sum.cost_without() + (times * more.cost_without()));
}

v1::Usage Estimate(int64_t tokens, int64_t cached, bool long_cache, const Model& model) {
  const int least = model.facts->min_cached_tokens();
  v1::Usage usage;
  usage.set_input_tokens(static_cast<int>(std::clamp<int64_t>(tokens, 0, std::numeric_limits<int>::max())));
  if (least == 0 || tokens < least) return usage;
  if (cached >= least) usage.set_cached_input_tokens(static_cast<int>(std::min<int64_t>(cached, usage.input_tokens())));
  usage.set_cache_write_tokens(usage.input_tokens() - usage.cached_input_tokens());
  if (long_cache) usage.set_long_cache_write_tokens(usage.cache_write_tokens());
  return usage;
}

double Dollars(int64_t cost, const v1::Savings& savings) {
  return static_cast<double>(cost) * savings.input_price() / 1e6;
}

std::string DayOf(absl::Time time) { return absl::FormatTime("%F", time, absl::UTCTimeZone()); }

}  // namespace contextd
