#include "memory/session/stored/rebuild.h"

#include "base/erase_if.h"
#include "memory/session/session.h"
#include "memory/session/typed.h"
#include "memory/store/tables/revisions.h"
#include "memory/summary/record.h"

namespace contextd {
namespace {

constexpr int64_t kPage = 200;
// For a session that has never been assembled.
constexpr int kUsualSlot = 4000;
// The raw messages keep what they have, so the record gets less than after a fold.
constexpr double kRecordShare = 0.4;

bool IsExtracted(const storage::Summary& summary) { return summary.writer() == storage::WRITER_EXTRACTOR; }

storage::Digest WithoutLines(storage::Digest digest) {
  storage::Record& record = *digest.mutable_record();
  record.clear_lines();
  record.clear_task();
  record.clear_incomplete();
  EraseIf(*digest.mutable_summaries(), IsExtracted);
  return digest;
}

}  // namespace

bool NeedsRebuilding(const storage::Checkpoint& checkpoint) {
  const storage::Digest& digest = checkpoint.digest();
  return digest.record().incomplete() || std::ranges::any_of(digest.summaries(), IsExtracted);
}

absl::StatusOr<storage::Checkpoint> RebuildRecord(const CallContext& call, Transaction& txn, const SessionRow& session,
                                                  const storage::Checkpoint& checkpoint, const TokenCounter& counter) {
  const storage::Setting& setting = session.record.frame().setting();
  const int slot = session.record.frame().epoch() > 0 ? setting.history_allowance() : kUsualSlot;
  const int64_t end = checkpoint.window().folded_through();
  v1::HistoryOptions options;
  options.set_retention(setting.history().retention());
  storage::Checkpoint rebuilt;
  *rebuilt.mutable_digest() = WithoutLines(checkpoint.digest());
  rebuilt.mutable_digest()->mutable_record()->set_time_zone(session.record.time_zone());
  *rebuilt.mutable_window()->mutable_standing() = checkpoint.window().standing();
  storage::Manner manner;
  for (int64_t done = 0;;) {
    RETURN_IF_ERROR(call.Check());
    std::vector<WindowMessage> page;
    int64_t last = std::min(done + kPage, end);
    std::vector<storage::LogEntry> entries;
    RETURN_IF_ERROR(ReadRevisedEntries(txn, session.key, done + 1, last,
                                       [&](storage::LogEntry entry) { entries.push_back(std::move(entry)); }));
    // A stored message need not say who wrote it.
    for (size_t i = 0; i < entries.size(); ++i) {
      if (!entries[i].answers_command())
        InferAuthor(i + 1 < entries.size() ? &entries[i + 1].message() : nullptr, manner, entries[i]);
      page.emplace_back(std::move(entries[i]));
    }
    // A page ends before a reply whose results may be on the next.
    const auto reply =
        std::find_if(page.rbegin(), page.rend(), [](const auto& item) { return !item.entry->has_call(); });
    if (last < end && reply != page.rend() && reply->sequence() > done + 1) last = reply->sequence() - 1;
    const Recorder recorder(rebuilt, EntriesOf(page), setting.declared_tools(), counter);
    rebuilt.mutable_window()->set_folded_through(done = last);
    if (done == end) *rebuilt.mutable_window() = checkpoint.window();
    const Allowances whole =
        setting.keeps_given() ? Allowances{.all_given = true, .concluded = slot / 2} : Allowances{};
    const int tokens = static_cast<int>(slot * kRecordShare) +
                       (whole.all_given ? recorder.WholeTokens(whole, checkpoint.window().standing()) : 0);
    recorder.Write({.tokens = tokens, .slot = slot, .whole = whole}, options, rebuilt);
    if (done == end) return rebuilt;
  }
}

}  // namespace contextd
