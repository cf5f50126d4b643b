#include "memory/calls/chain.h"

#include <zstd.h>

#include <algorithm>
#include <set>
#include <utility>

#include "memory/store/tables/calls.h"
#include "memory/store/tables/sessions.h"

namespace contextd {
namespace {

// Reading a call applies at most so many differences. Fewer would store the system prompt and the tools more often.
constexpr int kLongestChain = 256;
constexpr size_t kWorthCompressing = 400;
constexpr size_t kLargestDifference = 1 << 30;
constexpr int64_t kPage = 256;

absl::Status Damaged() { return absl::DataLossError("the store holds a damaged call"); }

// Most differences are short. For those, setting up and counting letters would take longer than all the rest.
size_t Compress(const std::string& plain, std::string& packed) {
  constexpr size_t kShort = 4096;
  if (plain.size() > kShort) return ZSTD_compress(packed.data(), packed.size(), plain.data(), plain.size(), 1);
  thread_local const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> kContext(ZSTD_createCCtx(), ZSTD_freeCCtx);
  return ZSTD_compressCCtx(kContext.get(), packed.data(), packed.size(), plain.data(), plain.size(), -1);
}

void AddCopies(const Pieces& pieces, BodySteps& steps) {
  for (const PieceRef& each : pieces) *steps.Add()->mutable_piece() = *each.piece;
}

// `before` may be `call` itself.
absl::Status AddLink(const KeptCall& before, storage::Difference difference, KeptCall& call) {
  constexpr size_t kBytesPerStep = 300;
  call.bytes = before.bytes + difference.ByteSizeLong() + (kBytesPerStep * difference.steps_size());
  call.links = before.links + 1;
  call.link = std::make_shared<KeptCall::Link>(KeptCall::Link{std::move(difference), before.link});
  ASSIGN_OR_RETURN(call.pieces, ApplySteps(before.pieces, call.link->difference.steps()));
  return absl::OkStatus();
}

void DifferReport(absl::string_view before, absl::string_view report, storage::Difference& difference) {
  const size_t head = std::ranges::mismatch(before, report).in1 - before.begin();
  before.remove_prefix(head);
  report.remove_prefix(head);
  const size_t tail =
      std::mismatch(before.rbegin(), before.rend(), report.rbegin(), report.rend()).first - before.rbegin();
  difference.set_report_head(static_cast<int64_t>(head));
  difference.set_report_tail(static_cast<int64_t>(tail));
  difference.set_report_middle(report.data(), report.size() - tail);
}

}  // namespace

absl::StatusOr<storage::Difference> Unpack(const storage::Call& call) {
  std::string plain;
  if (const std::string& packed = call.difference(); call.compressed()) {
    const size_t size = ZSTD_getFrameContentSize(packed.data(), packed.size());
    if (size > kLargestDifference) return Damaged();
    plain.resize(size);
    if (ZSTD_decompress(plain.data(), size, packed.data(), packed.size()) != size) return Damaged();
  }
  storage::Difference difference;
  if (!difference.ParseFromString(call.compressed() ? plain : call.difference())) return Damaged();
  return difference;
}

void Pack(const storage::Difference& difference, storage::Call& call) {
  std::string plain = difference.SerializeAsString();
  std::string packed(plain.size() < kWorthCompressing ? 0 : plain.size(), 0);
  const size_t size = packed.empty() ? 0 : Compress(plain, packed);
  call.set_compressed(size > 0 && ZSTD_isError(size) == 0);
  if (call.compressed()) packed.resize(size);
  call.set_difference(std::move(call.compressed() ? packed : plain));
}

absl::StatusOr<CallRow> Extend(const KeptCall& before, storage::Difference change, KeptCall& call) {
  if (before.links >= kLongestChain) {
    const BodySteps steps = std::exchange(*change.mutable_steps(), {});
    ASSIGN_OR_RETURN(const Pieces pieces, ApplySteps(before.pieces, steps));
    AddCopies(pieces, *change.mutable_steps());
    return Extend({}, std::move(change), call);
  }
  CallRow row{.whole = before.links == 0};
  *row.call.mutable_info() = call.info;
  row.call.set_withheld(call.withheld);
  DifferReport(before.report, call.report, change);
  Pack(change, row.call);
  RETURN_IF_ERROR(AddLink(before, std::move(change), call));
  return row;
}

absl::StatusOr<CallRow> WholeRowOf(const KeptCall& call) {
  storage::Difference whole = call.link->difference;
  whole.clear_steps();
  AddCopies(call.pieces, *whole.mutable_steps());
  KeptCall copy = call;
  return Extend({}, std::move(whole), copy);
}

absl::StatusOr<Pieces> PiecesSent(const KeptCall& call) {
  const BodySteps& instead = call.link->difference.instead();
  return instead.empty() ? call.pieces : ApplySteps(call.pieces, instead);
}

absl::Status Advance(const CallRow& row, KeptCall& call) {
  if (row.whole) call = {};
  ASSIGN_OR_RETURN(storage::Difference difference, Unpack(row.call));
  const auto head = static_cast<size_t>(difference.report_head());
  const auto tail = static_cast<size_t>(difference.report_tail());
  if (head > call.report.size() || tail > call.report.size() - head) return Damaged();
  call.report.replace(head, call.report.size() - head - tail, difference.report_middle());
  call.info = row.call.info();
  call.withheld = row.call.withheld();
  return AddLink(call, std::move(difference), call);
}

absl::StatusOr<std::shared_ptr<const KeptCall>> ReadKeptCall(Transaction& txn, const SessionKey& key, int64_t number,
                                                             std::shared_ptr<const KeptCall> known) {
  if (known && known->info.call() == number) return known;
  ASSIGN_OR_RETURN(int64_t first, number > 0 ? ReadWholeCall(txn, key, number) : 0);
  if (first == 0) return nullptr;
  const bool goes_on = known && known->info.call() >= first && known->info.call() < number;
  if (goes_on) first = known->info.call() + 1;
  const auto call = goes_on ? std::make_shared<KeptCall>(*known) : std::make_shared<KeptCall>();
  ASSIGN_OR_RETURN(const std::vector<CallRow> rows, ReadCalls(txn, key, first, number - first + 1));
  for (const CallRow& row : rows) RETURN_IF_ERROR(Advance(row, *call));
  return call->info.call() == number ? call : nullptr;
}

absl::StatusOr<SessionRow> OwnerOfCall(Transaction& txn, SessionRow session, int64_t number) {
  for (std::set<std::string> seen;
       number <= session.record.parent().call() && seen.insert(session.key.session).second;) {
    const int64_t shared = session.record.parent().call();
    ASSIGN_OR_RETURN(session, ReadSession(txn, {session.key, session.record.parent().session()}));
    session.record.set_last_call(std::min(session.record.last_call(), shared));
  }
  return session;
}

absl::Status ForEachCallRow(Transaction& txn, const SessionKey& key, int64_t first,
                            absl::FunctionRef<absl::Status(CallRow&)> visit) {
  for (;;) {
    ASSIGN_OR_RETURN(std::vector<CallRow> rows, ReadCalls(txn, key, first, kPage));
    if (rows.empty()) return absl::OkStatus();
    first = std::max(first, rows.back().call.info().call()) + 1;
    for (CallRow& row : rows) RETURN_IF_ERROR(visit(row));
  }
}

}  // namespace contextd
