#include "service/engine/choose/earlier_reads.h"

#include "base/erase_if.h"
#include "base/matches.h"
#include "base/status.h"
#include "memory/session/message.h"
#include "memory/store/tables/revisions.h"
#include "memory/summary/excerpts.h"
#include "memory/summary/quote/call.h"
#include "re2/re2.h"

namespace contextd {
namespace {

constexpr int kLongestStub = 80;
// So many messages are searched, a page at a time.
constexpr int64_t kMostSearched = 4000;
constexpr int64_t kPage = 200;

int64_t SequenceOf(const storage::LogEntry& entry) { return entry.message().sequence(); }

bool SaysUnchanged(const storage::LogEntry& result) {
  static const LazyRE2 kUnchanged = {
      "(?i)unchanged|unmodified|not (?:been )?(?:changed|modified)|no change|already read|same "
      "as|未[改变更修]|没有[改变]"};
  return result.tokens() <= kLongestStub && Matches(TextOf(result.message()), kUnchanged);
}

// A result's call, if that reads one file.
std::string ReadOf(const storage::LogEntry& result, Entries entries, const DeclaredTools& declared) {
  const v1::Message* reply = result.has_call() ? FindMessage(entries, result.call().sequence()) : nullptr;
  if (reply == nullptr || result.message().is_error()) return "";
  const v1::ToolCall& call = reply->tool_calls(result.call().index());
  const Json arguments = Json::Parse(call.arguments_json()).value_or(Json{});
  const ToolUse use = FindToolUse(call.name(), arguments, declared);
  // A command prints what it is asked to, however short.
  return use.read.size() == 1 && use.command == nullptr ? absl::StrCat(call.name(), arguments.Dump()) : "";
}

absl::StatusOr<std::vector<storage::LogEntry>> ReadPage(Transaction& txn, const Session& session, int64_t first,
                                                        int64_t last) {
  const std::vector<StoredMessage>& appended = session.changes.appended;
  const int64_t stored = appended.empty() ? last : std::min(last, appended.front().entry.message().sequence() - 1);
  std::vector<storage::LogEntry> page;
  RETURN_IF_ERROR(ReadRevisedEntries(txn, session.key, first, stored,
                                     [&](storage::LogEntry entry) { page.push_back(std::move(entry)); }));
  for (const StoredMessage& row : appended) {
    const int64_t sequence = row.entry.message().sequence();
    if (sequence >= first && sequence <= last) page.push_back(row.entry);
  }
  return page;
}

// The newest long result of the same call before message `before`, after the reply that made it. Empty if there is
// none.
absl::StatusOr<std::vector<storage::LogEntry>> FindRead(Transaction& txn, const Session& session,
                                                        const std::string& read, int64_t before) {
  // Pages overlap, so that a result is on one with its call.
  for (int64_t last = before - 1; last > std::max<int64_t>(0, before - kMostSearched); last -= kPage * 3 / 4) {
    ASSIGN_OR_RETURN(const auto page, ReadPage(txn, session, std::max<int64_t>(1, last - kPage), last));
    std::vector<const storage::LogEntry*> entries;
    entries.reserve(page.size());
    for (const storage::LogEntry& entry : page) entries.push_back(&entry);
    for (auto result = page.rbegin(); result != page.rend(); ++result) {
      if (result->tokens() <= kLongestStub ||
          ReadOf(*result, entries, session.frame().setting().declared_tools()) != read)
        continue;
      return std::vector{*std::ranges::find(page, result->call().sequence(), SequenceOf), *result};
    }
  }
  return std::vector<storage::LogEntry>();
}

// Unset if the read is in view, or has no text to show.
std::optional<storage::Checkpoint> WithRead(const std::vector<storage::LogEntry>& read, const Draft& draft) {
  storage::Checkpoint checkpoint = *draft.session().history.checkpoint;
  const int64_t sequence = read.back().message().sequence();
  if (IsRaw(sequence, checkpoint.window())) {
    const auto masks = [&](const storage::Cut& cut) { return cut.sequence() == sequence && cut.masked(); };
    return EraseIf(*checkpoint.mutable_window()->mutable_cuts(), masks) ? std::optional(checkpoint) : std::nullopt;
  }
  auto& excerpts = *checkpoint.mutable_digest()->mutable_excerpts();
  if (std::ranges::count(excerpts, sequence, &storage::Excerpt::sequence) > 0) return std::nullopt;
  const std::array entries = {&read.front(), &read.back()};
  const DeclaredTools& declared = draft.frame().setting().declared_tools();
  const TokenCounter& counter = draft.input.model.counter;
  const Excerpts found({}, entries, {}, Quote(entries, nullptr, declared, counter), declared, counter);
  if (found.all().empty()) return std::nullopt;
  *excerpts.Add() = found.all().back();
  std::stable_sort(excerpts.pointer_begin(), excerpts.pointer_end(),
                   [](const auto* a, const auto* b) { return a->sequence() < b->sequence(); });
  return checkpoint;
}

}  // namespace

absl::Status RestoreEarlierReads(const CallContext& call, Store& store, Draft& draft) {
  const Session& session = draft.session();
  const storage::Window& window = session.history.checkpoint->window();
  if (window.folded_through() == 0 && window.cuts().empty()) return absl::OkStatus();
  std::vector<std::pair<std::string, int64_t>> stubs;
  const std::vector<const storage::LogEntry*> entries = EntriesOf(session.history.window);
  for (auto entry = entries.rbegin(); entry != entries.rend() && (*entry)->message().role() != v1::ROLE_ASSISTANT;
       ++entry) {
    const int64_t sequence = (*entry)->message().sequence();
    if (sequence <= draft.frame().sent_through() || !SaysUnchanged(**entry)) continue;
    if (std::string read = ReadOf(**entry, entries, draft.frame().setting().declared_tools()); !read.empty())
      stubs.emplace_back(std::move(read), sequence);
  }
  for (const auto& stub : stubs) {
    ASSIGN_OR_RETURN(const auto read, store.Fetch(call, [&](Transaction& txn) {
      return FindRead(txn, session, stub.first, stub.second);
    }));
    std::optional<storage::Checkpoint> checkpoint = read.empty() ? std::nullopt : WithRead(read, draft);
    const int room = std::min(draft.Room() - draft.Tokens(v1::SLOT_RETRIEVED), draft.allowance().history());
    // Its size is only roughly known.
    if (!checkpoint || draft.Tokens(v1::SLOT_HISTORY) + (2 * read.back().tokens()) > room) continue;
    draft.Apply(
        SessionEdit{.frame = {.causes = {v1::EPOCH_CAUSE_CONTENT_REPLACED}}, .checkpoint = std::move(checkpoint)});
  }
  return absl::OkStatus();
}

}  // namespace contextd
