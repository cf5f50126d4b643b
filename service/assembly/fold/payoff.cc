#include "service/assembly/fold/payoff.h"

#include <algorithm>
#include <cmath>

#include "memory/session/typed.h"

namespace contextd {
namespace {

// At the usual detail, and the steps of detail that double it.
constexpr double kKept = 9500;
constexpr double kConcluded = 10'000;
constexpr double kUsualDetail = 5;
constexpr double kDoubling = 2;
// An agent that edits through shell commands need not quote a file's text, and a second look costs it a few lines.
constexpr double kKeptForCommands = 0.4;
// Its replies only lead up to the next command, so it keeps less again of those.
constexpr double kRemarksOnCommands = 0.6;
// What a fold causes to be read again, as a share of what it keeps.
constexpr double kReadAgain = 0.35;
// A session may end right after a fold, so the rent must have paid for it this many times over.
constexpr double kPatience = 1.45;
// A fold frees at least this much for each token that it keeps.
constexpr double kLeastDepth = 0.5;

// Second reads beyond the usual raise what is kept in proportion, up to this many times.
constexpr double kMostCaution = 3;

double Scale(const Session& session, const v1::HistoryOptions& options, const Model& model) {
  const double detail = options.has_detail() ? options.detail() : kUsualDetail;
  return std::exp2((detail - kUsualDetail) / kDoubling) * model.facts->token_scale() *
         (session.record.manner().runs_commands() ? kKeptForCommands : 1);
}

// About what a fold would keep of what was given and concluded, documents aside.
double SaidTokens(const Draft& draft) {
  if (!draft.input.agent.keeps_given()) return 0;
  const Session& session = draft.session();
  const storage::Record& record = session.history.checkpoint->digest().record();
  double given = record.given_tokens();
  double concluded = record.concluded_tokens();
  for (const WindowMessage& item : session.history.window) {
    const v1::Message& message = item.message();
    if (item.sequence() <= session.history.checkpoint->window().folded_through() ||
        item.sequence() == draft.live_sequence)
      continue;
    if (IsFromPerson(message) && !IsDocument(item)) given += item.entry->tokens();
    if (message.role() == v1::ROLE_ASSISTANT && message.tool_calls().empty()) concluded += item.entry->tokens();
  }
  const v1::HistoryOptions& options = draft.input.agent.settings().history();
  return given + std::min<double>(concluded, ConcludedAllowance(session, options, draft.input.model));
}

}  // namespace

int TokensToKeep(const Draft& draft) {
  const Session& session = draft.session();
  const double kept = kKept * Scale(session, draft.input.agent.settings().history(), draft.input.model);
  const int folds = std::max(session.history.checkpoint->digest().record().segment_ends_size(), 1);
  const double again = static_cast<double>(session.record.ledger().reread_tokens()) / folds;
  return static_cast<int>(kept * std::clamp(again / (kReadAgain * kept), 1.0, kMostCaution));
}

int ConcludedAllowance(const Session& session, const v1::HistoryOptions& options, const Model& model) {
  return static_cast<int>(kConcluded * Scale(session, options, model) *
                          (session.record.manner().runs_commands() ? kRemarksOnCommands : 1));
}

Payoff WeighFold(const Draft& draft, bool cache_lost) {
  const v1::Model& facts = *draft.input.model.facts;
  const bool caches = facts.min_cached_tokens() > 0;
  const double read = caches ? facts.cache().read_price() : 1;
  const bool for_long = draft.input.params.cache_seconds > facts.cache().seconds();
  const double write = !caches ? 1 : (for_long ? facts.cache().long_write_price() : facts.cache().write_price());

  const Session& session = draft.session();
  const double kept =
      std::max<double>(TokensToKeep(draft) + SaidTokens(draft), session.history.checkpoint->window().kept_tokens());
  const double foldable = std::max(0.0, draft.Tokens(v1::SLOT_HISTORY) - draft.conversation().document_tokens - kept);
  const double rent = static_cast<double>(session.frame().rent()) + (foldable * read);
  const double price = kPatience * kept * (std::max(write - read, 0.0) + (kReadAgain * write));
  const double depth = foldable / (kLeastDepth * kept);
  return {.rent = std::llround(rent), .ripeness = cache_lost ? depth : std::min(depth, rent / std::max(price, 1.0))};
}

}  // namespace contextd
