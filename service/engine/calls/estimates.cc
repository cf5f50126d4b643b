#include "service/engine/calls/estimates.h"

#include <algorithm>
#include <limits>

namespace contextd {
namespace {

v1::Usage Estimate(int64_t tokens, int64_t cached, const Model& model) {
  const int least = model.facts->min_cached_tokens();
  v1::Usage usage;
  usage.set_input_tokens(static_cast<int>(std::clamp<int64_t>(tokens, 0, std::numeric_limits<int>::max())));
  if (least == 0 || tokens < least) return usage;
  if (cached >= least) usage.set_cached_input_tokens(static_cast<int>(std::min<int64_t>(cached, usage.input_tokens())));
  usage.set_cache_write_tokens(usage.input_tokens() - usage.cached_input_tokens());
  return usage;
}

}  // namespace

Estimates EstimatesOf(const Assembly& assembly, const Model& model, bool original_caches) {
  const v1::AssembleContextResponse& reply = assembly.reply;
  const int64_t whole = reply.full_history_tokens();
  Estimates estimates{Estimate(reply.input_tokens(), reply.expected_cached_tokens(), model),
                      Estimate(whole, assembly.warm ? whole - assembly.new_tokens : 0, model),
                      assembly.body.has_value()};
  if (!original_caches) {
    estimates.original.clear_cached_input_tokens();
    estimates.original.clear_cache_write_tokens();
  }
  return estimates;
}

}  // namespace contextd
