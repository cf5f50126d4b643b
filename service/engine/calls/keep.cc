#include "service/engine/calls/keep.h"

#include <google/protobuf/util/time_util.h>

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "base/fingerprint.h"
#include "memory/calls/chain.h"
#include "memory/calls/shared_pieces.h"

namespace contextd {
namespace {

Results ResultsIn(v1::Format format) { return format == v1::FORMAT_GEMINI ? Results::kAlsoByValue : Results::kWhole; }

bool IsOriginal(v1::Sent sent) { return sent != v1::SENT_ASSEMBLED && sent != v1::SENT_CACHED_ANSWER; }

// The earlier call's pieces name the texts of the messages that it showed.
Sources SourcesOf(const Assembly& assembly, const Session& session, const v1::Call& earlier, v1::Format format) {
  Sources sources(ResultsIn(format), assembly.memories);
  for (const storage::Injection& injection : session.frame().injections()) sources.AddQuoted(injection);
  const int64_t last = session.frame().sent_through();
  const int64_t first_new = session.record.last_sequence() - std::ssize(session.changes.appended) + 1;
  for (auto item = session.history.window.rbegin();
       item != session.history.window.rend() && item->sequence() > earlier.last_sequence(); ++item) {
    if (item->sequence() < first_new && !item->revised) sources.AddStored(item->message());
  }
  for (const WindowMessage& item : session.history.window) {
    if (item.revised) sources.AddChanged(item.message());
  }
  for (const StoredMessage& row : session.changes.appended) {
    if (row.entry.message().sequence() <= last) sources.AddStored(row.entry.message());
  }
  for (const auto& message : assembly.changed) {
    if (message->sequence() > earlier.last_sequence() || assembly.reply.epoch() != earlier.epoch())
      sources.AddChanged(*message);
  }
  return sources;
}

v1::Call InfoOf(const Dispatch& dispatch, const Model& model, const Assembly& assembly, const Session& session) {
  const v1::AssembleContextResponse& reply = assembly.reply;
  v1::Call info;
  info.set_call(session.record.last_call() + 1);
  *info.mutable_time() = dispatch.rehearsal != nullptr && !session.history.window.empty()
                             ? session.history.window.back().message().time()
                             : google::protobuf::util::TimeUtil::MicrosecondsToTimestamp(session.record.updated());
  info.set_model(model.name);
  info.set_format(model.format);
  info.set_agent_id(session.record.agent_id());
  *info.mutable_slots() = reply.slots();
  info.set_input_tokens(reply.input_tokens());
  info.set_full_history_tokens(reply.full_history_tokens());
  info.set_summary_tokens(reply.summary_tokens());
  info.set_expected_cached_tokens(reply.expected_cached_tokens());
  info.set_epoch(reply.epoch());
  *info.mutable_epoch_causes() = reply.epoch_causes();
  info.set_folded(std::ranges::count(reply.epoch_causes(), v1::EPOCH_CAUSE_FOLD) > 0);
  info.set_folded_through(session.history.checkpoint->window().folded_through());
  info.set_last_sequence(session.frame().sent_through());
  info.set_cache_expired(assembly.cache_expired);
  info.set_sent(dispatch.sent);
  info.set_fault(dispatch.fault);
  info.set_cost_without(reply.cost_without().cost());
  info.set_cost(info.sent() == v1::SENT_SHADOW ? info.cost_without() : reply.cost().cost());
  return info;
}

std::string ReportOf(const Assembly& assembly, const Session& session) {
  const v1::AssembleContextResponse& reply = assembly.reply;
  const storage::Checkpoint& checkpoint = *session.history.checkpoint;
  v1::GetCallResponse report;
  // A call's line or text is from two messages: the one that made it, and its result.
  const auto add = [](const auto& quotation, google::protobuf::RepeatedField<int64_t>& sequences) {
    for (const int64_t sequence : {quotation.call_sequence(), quotation.sequence()}) {
      if (sequence > (sequences.empty() ? 0 : *sequences.rbegin())) sequences.Add(sequence);
    }
  };
  for (const storage::Line& line : checkpoint.digest().record().lines()) {
    if (!line.hidden()) add(line, *report.mutable_quoted_sequences());
  }
  for (const storage::Excerpt& excerpt : checkpoint.digest().excerpts())
    add(excerpt, *report.mutable_excerpted_sequences());
  report.set_pinned_sequence(checkpoint.window().pinned());
  *report.mutable_standing_sequences() = checkpoint.window().standing();
  v1::Routing& routing = *report.mutable_routing();
  *routing.mutable_offered_tools() = session.frame().offered_tools();
  routing.set_routed(session.frame().routed());
  *routing.mutable_rules() = reply.rules();
  *routing.mutable_examples() = reply.examples();
  *report.mutable_omissions() = reply.omissions();
  report.set_gate(reply.gate());
  for (const MemoryPtr& memory : assembly.memories) {
    v1::Recollection& recalled = *report.add_recalled();
    recalled.set_memory_id(memory->name());
    recalled.set_session_id(memory->source());
    recalled.set_sequence(memory->sequence());
  }
  *report.mutable_citations() = reply.citations();
  *report.mutable_warnings() = reply.warnings();
  report.set_automatic(session.frame().setting().automatic());
  return report.SerializeAsString();
}

void AddToTotals(const v1::Call& info, const v1::AssembleContextResponse& reply, v1::CallTotals& totals) {
  totals.set_folds(totals.folds() + (info.folded() ? 1 : 0));
  const bool fell_back = IsOriginal(info.sent()) && info.sent() != v1::SENT_UNCHANGED && info.sent() != v1::SENT_SHADOW;
  totals.set_fallbacks(totals.fallbacks() + (fell_back ? 1 : 0));
  std::set<v1::WarningCode> codes;
  for (const v1::Warning& warning : reply.warnings()) codes.insert(warning.code());
  for (const v1::WarningCode code : codes) {
    const auto found = std::ranges::find(*totals.mutable_warnings(), code, &v1::WarningCount::code);
    v1::WarningCount& count = found != totals.mutable_warnings()->end() ? *found : *totals.add_warnings();
    count.set_code(code);
    count.set_calls(count.calls() + 1);
    count.set_last_call(info.call());
  }
}

}  // namespace

absl::Status KeepCall(const Dispatch& dispatch, const Catalog& catalog, Assembly& assembly, Session& session) {
  static const auto* const kNoCall = new KeptCall;
  const KeptCall& before = session.history.last_call ? *session.history.last_call : *kNoCall;
  const storage::Setting& setting = session.frame().setting();
  const Model model = catalog.FindModel(setting.model(), static_cast<v1::Format>(setting.format()));
  v1::AssembleContextResponse& reply = assembly.reply;
  // The client's own body may have a message that is redacted here.
  const bool withheld = IsOriginal(dispatch.sent) && session.record.has_redactions() && assembly.body;
  const PiecedBody* body = withheld ? &*assembly.body : dispatch.body;
  storage::Difference change;
  Sources sources = SourcesOf(assembly, session, before.info, model.format);
  *change.mutable_steps() =
      body != nullptr ? DifferPieces(before.pieces, *body, sources) : DifferTyped(before.pieces, reply, sources);
  if (!before.link) session.changes.texts = SharePieces(*change.mutable_steps());
  const auto call = std::make_shared<KeptCall>(KeptCall{
      .info = InfoOf(dispatch, model, assembly, session), .report = ReportOf(assembly, session), .withheld = withheld});
  ASSIGN_OR_RETURN(session.changes.call, Extend(before, std::move(change), *call));
  session.record.set_last_call(call->info.call());
  AddToTotals(call->info, reply, *session.record.mutable_totals());
  reply.set_call(call->info.call());
  session.history.last_call = call;
  return absl::OkStatus();
}

void KeepUsage(const v1::Usage& usage, Session& session) {
  if (session.record.last_call() == 0) return;
  session.changes.usage = {session.record.last_call(), session.frame().sent_through(), usage};
}

}  // namespace contextd
