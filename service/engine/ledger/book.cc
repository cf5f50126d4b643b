#include "service/engine/ledger/book.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "base/fingerprint.h"
#include "service/engine/ledger/account.h"
#include "service/engine/ledger/rereads.h"

namespace contextd {
namespace {

// A fold loses on one call, and the next few pay that back.
constexpr int kMostLosses = 6;

void Post(const v1::Savings& savings, const storage::Entry& entry, Session& session) {
  if (!entry.rehearsal()) session.changes.booked.push_back(savings);
  v1::CallTotals& totals = *session.record.mutable_totals();
  totals.set_calls(totals.calls() + savings.calls());
  totals.set_billed_calls(totals.billed_calls() + savings.billed_calls());
  totals.set_unpriced_calls(totals.unpriced_calls() + (savings.has_input_price() ? 0 : savings.calls()));
  totals.set_tokens(totals.tokens() + (entry.shadow() ? savings.tokens_without() : savings.tokens()));
  totals.set_tokens_without(totals.tokens_without() + savings.tokens_without());
  totals.set_dollars(totals.dollars() + Dollars(entry.shadow() ? savings.cost_without() : savings.cost(), savings));
  totals.set_dollars_without(totals.dollars_without() + Dollars(savings.cost_without(), savings));
}

// `savings` are the entry's with its bill.
void CountBill(const storage::Entry& entry, const v1::Savings& savings, const Catalog& catalog,
               v1::CallTotals& totals) {
  constexpr double kMillion = 1e6;
  const int output = entry.billed().output_tokens();
  totals.set_output_tokens(totals.output_tokens() + output);
  totals.set_billed_dollars(totals.billed_dollars() +
                            Dollars(entry.shadow() ? savings.cost_without() : savings.cost(), savings) +
                            (output * catalog.FindOutputPrice(entry.model()).value_or(0) / kMillion));
}

// The last call's figures are final once the next is made.
void Weigh(const Catalog& catalog, storage::Ledger& ledger) {
  const storage::Entry& last = ledger.last();
  if (!last.optional() || last.shadow()) return;
  const v1::Savings savings = Account(last, catalog);
  ledger.set_balance(ledger.balance() + savings.cost_without() - savings.cost());
  if (ledger.balance() >= 0) {
    ledger.clear_losses();
  } else if (last.edited() && savings.cost() > savings.cost_without()) {
    ledger.set_losses(ledger.losses() + 1);
  }
}

// What breaks the cache of any request, and not just of the one that contextd made.
bool ChangesPrefix(const v1::AssembleContextResponse& reply) {
  return reply.expected_cached_tokens() == 0 && std::ranges::any_of(reply.epoch_causes(), [](int cause) {
           return cause == v1::EPOCH_CAUSE_AGENT_CHANGED || cause == v1::EPOCH_CAUSE_MODEL_CHANGED ||
                  cause == v1::EPOCH_CAUSE_FORMAT_CHANGED || cause == v1::EPOCH_CAUSE_SESSION_CONTEXT_CHANGED;
         });
}

void EstimateBoth(const Dispatch& dispatch, const Assembly& assembly, const Model& model, const Session& session,
                  const Rereads& rereads, storage::Entry& entry) {
  const v1::AssembleContextResponse& reply = assembly.reply;
  const storage::Entry& last = session.record.ledger().last();
  const bool in_place = session.frame().setting().in_place();
  const bool warm = assembly.warm && !ChangesPrefix(reply);
  const int unlogged = dispatch.rehearsal != nullptr ? dispatch.rehearsal->unlogged_tokens() : 0;
  const auto own = [&](int64_t tokens, int64_t fresh) {
    // A backend that sent everything would have to stop at the window.
    if (!in_place && model.known && !model.guessed)
      tokens = std::min<int64_t>(tokens, std::max(model.InputRoom(0), reply.input_tokens() + unlogged));
    v1::Usage usage = Estimate(tokens, warm ? tokens - fresh : 0, assembly.long_cache, model);
    if (dispatch.original_caches) return usage;
    v1::Usage plain;
    plain.set_input_tokens(usage.input_tokens());
    return plain;
  };
  const int64_t whole = reply.full_history_tokens() + unlogged;
  if (!rereads.only && !dispatch.extra)
    *entry.mutable_without() = own(whole - rereads.total, assembly.new_tokens - rereads.fresh);
  if (dispatch.sent == v1::SENT_CACHED_ANSWER) return;
  // The provider has cached what it was really sent.
  if (in_place && !entry.edited() && !(entry.shadow() && assembly.body)) {
    *entry.mutable_with() = own(whole, last.edited() ? whole - assembly.prefix_tokens : assembly.new_tokens);
    return;
  }
  int cached = reply.expected_cached_tokens();
  // What the log has may be too short to be cached by itself.
  if (unlogged > 0 && warm && cached == 0 && reply.epoch_causes().empty())
    cached = static_cast<int>(std::max<int64_t>(reply.input_tokens() - assembly.new_tokens, 0));
  if (last.fell_back()) cached = std::min(cached, assembly.prefix_tokens);
  if (!dispatch.original_caches && !last.edited() && !last.shadow()) cached = 0;
  *entry.mutable_with() =
      Estimate(reply.input_tokens() + unlogged, cached + (warm ? unlogged : 0), assembly.long_cache, model);
}

void Report(const v1::Usage& usage, int64_t cost, v1::Cost& report) {
  report.set_tokens(usage.input_tokens());
  report.set_cached_tokens(usage.cached_input_tokens());
  report.set_cost(cost);
}

}  // namespace

Booked BookCall(const Dispatch& dispatch, const Catalog& catalog, Assembly& assembly, Session& session) {
  const storage::Frame& frame = session.frame();
  const storage::Setting& setting = frame.setting();
  storage::Ledger& ledger = *session.record.mutable_ledger();
  storage::Entry entry;
  entry.set_last_sequence(frame.sent_through());
  const absl::string_view blocks(reinterpret_cast<const char*>(frame.sent().data()),
                                 frame.sent().size() * sizeof(uint32_t));
  entry.set_fingerprint(Fingerprint(absl::StrCat(dispatch.sent, " ", frame.epoch()),
                                    Fingerprint(dispatch.body != nullptr ? dispatch.body->text : blocks)));
  const bool retry = !setting.in_place() && entry.fingerprint() == ledger.last().fingerprint() &&
                     entry.last_sequence() == ledger.last().last_sequence();
  if (!retry) {
    const bool due = setting.in_place() && assembly.body;
    entry.set_model(setting.model());
    entry.set_agent_id(session.record.agent_id());
    entry.set_time(session.record.updated());
    entry.set_shadow(dispatch.sent == v1::SENT_SHADOW);
    entry.set_rehearsal(dispatch.rehearsal != nullptr);
    entry.set_edited(due && dispatch.sent == v1::SENT_ASSEMBLED);
    entry.set_fell_back(due && !entry.edited() && !entry.shadow());
    entry.set_optional(setting.in_place() && entry.agent_id().empty() && assembly.recalled_bytes == 0);
    entry.set_first_sequence(dispatch.first_sequence);
    // A recorded agent saw everything, so it read nothing again because of contextd.
    const Rereads rereads =
        FindRereads(session, entry.rehearsal() || entry.shadow(), ledger, *session.record.mutable_totals());
    EstimateBoth(dispatch, assembly, catalog.FindModel(setting.model(), static_cast<v1::Format>(setting.format())),
                 session, rereads, entry);
    const bool stopped = ledger.losses() >= kMostLosses;
    Weigh(catalog, ledger);
    if (stopped && entry.edited() && !ledger.last().edited()) ledger.clear_losses();
    if (ledger.losses() < kMostLosses || !stopped) ledger.set_lost_at(assembly.reply.full_history_tokens());
    *ledger.mutable_last() = entry;
  }
  entry = ledger.last();
  entry.clear_billed();
  const v1::Savings savings = Account(entry, catalog);
  Report(entry.with(), savings.cost(), *assembly.reply.mutable_cost());
  Report(entry.without(), savings.cost_without(), *assembly.reply.mutable_cost_without());
  if (retry) return Booked::kRetry;
  Post(savings, entry, session);
  v1::CallTotals& totals = *session.record.mutable_totals();
  totals.set_expected_cached_tokens(totals.expected_cached_tokens() +
                                    (entry.shadow() ? entry.without() : entry.with()).cached_input_tokens());
  return Booked::kNew;
}

void BookBill(storage::Entry entry, const v1::Usage& usage, const Catalog& catalog, Session& session) {
  if (entry.has_billed() || entry.model().empty() || usage.input_tokens() == 0) return;
  const v1::Savings estimated = Account(entry, catalog);
  *entry.mutable_billed() = usage;
  v1::Savings correction = Account(entry, catalog);
  CountBill(entry, correction, catalog, *session.record.mutable_totals());
  Add(estimated, -1, correction);
  Post(correction, entry, session);
  v1::CallTotals& totals = *session.record.mutable_totals();
  totals.set_reported_tokens(totals.reported_tokens() + usage.input_tokens());
  totals.set_reported_cached_tokens(totals.reported_cached_tokens() + usage.cached_input_tokens());
  storage::Entry& last = *session.record.mutable_ledger()->mutable_last();
  if (last.time() == entry.time() && last.fingerprint() == entry.fingerprint()) last = std::move(entry);
}

void BookSummary(const std::optional<v1::Usage>& usage, int written, const Catalog& catalog, Session& session) {
  storage::Entry entry = session.record.ledger().last();
  if (entry.model().empty() || entry.shadow()) return;
  // It extends the request that asked for it.
  v1::Usage& with = *entry.mutable_with();
  if (with.cache_write_tokens() > 0) with.set_cached_input_tokens(with.input_tokens());
  entry.clear_without();
  entry.clear_billed();
  if (usage) *entry.mutable_billed() = *usage;
  v1::Savings savings = Account(entry, catalog);
  if (usage) CountBill(entry, savings, catalog, *session.record.mutable_totals());
  // Its output is all extra too.
  if (const std::optional<double> price = catalog.FindOutputPrice(entry.model()); price && savings.input_price() > 0)
    savings.set_cost(savings.cost() +
                     std::llround((usage ? usage->output_tokens() : written) * *price / savings.input_price()));
  Post(savings, entry, session);
}

bool IsLosing(const storage::Ledger& ledger, int64_t own_tokens) {
  return ledger.losses() >= kMostLosses && own_tokens < 2 * ledger.lost_at();
}

}  // namespace contextd
