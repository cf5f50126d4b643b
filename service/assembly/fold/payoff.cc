#include "service/assembly/fold/payoff.h"

#include <algorithm>
#include <cmath>

namespace contextd {
namespace {

// At the usual detail, and the steps of detail that double it.
constexpr double kKept = 11'500;
constexpr double kUsualDetail = 5;
constexpr double kDoubling = 2;
// An agent that edits through shell commands need not quote a file's text, and a second look costs it a few lines.
constexpr double kKeptForCommands = 0.4;
// What a fold causes to be read again, as a share of what it keeps.
constexpr double kReadAgain = 0.35;
// A session may end right after a fold, so the rent must have paid for it this many times over.
constexpr double kPatience = 1.45;
// A fold frees at least this much for each token that it keeps.
constexpr double kLeastDepth = 0.5;

}  // namespace

int TokensToKeep(const Draft& draft) {
  const v1::HistoryOptions& options = draft.input.agent.settings().history();
  const double detail = options.has_detail() ? options.detail() : kUsualDetail;
  const double kept = kKept * std::exp2((detail - kUsualDetail) / kDoubling) * draft.input.model.facts->token_scale();
  return static_cast<int>(draft.session().record.manner().runs_commands() ? kept * kKeptForCommands : kept);
}

Payoff WeighFold(const Draft& draft, bool cache_lost) {
  const v1::Model& facts = *draft.input.model.facts;
  const bool caches = facts.min_cached_tokens() > 0;
  const double read = caches ? facts.cache().read_price() : 1;
  const bool for_long = draft.input.params.cache_seconds > facts.cache().seconds();
  const double write = !caches ? 1 : (for_long ? facts.cache().long_write_price() : facts.cache().write_price());

  const Session& session = draft.session();
  const double kept = std::max(TokensToKeep(draft), session.history.checkpoint->window().kept_tokens());
  const double foldable = std::max(0.0, draft.Tokens(v1::SLOT_HISTORY) - kept);
  const double rent = static_cast<double>(session.frame().rent()) + (foldable * read);
  const double price = kPatience * kept * (std::max(write - read, 0.0) + (kReadAgain * write));
  const double depth = foldable / (kLeastDepth * kept);
  return {.rent = std::llround(rent), .ripeness = cache_lost ? depth : std::min(depth, rent / std::max(price, 1.0))};
}

}  // namespace contextd
