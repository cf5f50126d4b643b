#include "memory/summary/quote/quote.h"

#include <set>

#include "memory/session/message.h"
#include "memory/summary/quote/call.h"
#include "memory/summary/quote/speech.h"

namespace contextd {
namespace {

// As much of its message as a line can tell.
v1::Message MessageLike(const Line& line) {
  if (!IsSpeech(line) || line.speaker().empty()) return TextMessage(v1::ROLE_TOOL, "");
  return TextMessage(IsAssistant(line) ? v1::ROLE_ASSISTANT : v1::ROLE_USER, line.text());
}

}  // namespace

const v1::Message* FindMessage(Entries entries, int64_t sequence) {
  const auto found =
      std::ranges::partition_point(entries, [&](const auto* entry) { return entry->message().sequence() < sequence; });
  return found != entries.end() && (*found)->message().sequence() == sequence ? &(*found)->message() : nullptr;
}

LineList Quote(Entries entries, const Line* last_folded, const DeclaredTools& declared, const TokenCounter& counter) {
  std::set<std::pair<int64_t, int>> answered;
  for (const storage::LogEntry* entry : entries) {
    if (entry->has_call() && !entry->late()) answered.emplace(entry->call().sequence(), entry->call().index());
  }
  const v1::Message folded = last_folded != nullptr ? MessageLike(*last_folded) : v1::Message();
  LineList all;
  CredentialFilter credentials;
  for (const storage::LogEntry* entry : entries) {
    const v1::Message& message = entry->message();
    const int64_t sequence = message.sequence();
    // The record has what it needs of these already, but their credentials may recur.
    if (last_folded != nullptr && sequence <= last_folded->sequence()) {
      QuotableText(message, credentials);
      continue;
    }
    LineList lines;
    const v1::Message* before = FindMessage(entries, CallSequence(*entry));
    if (const std::optional<v1::ToolCall> call = CallOf(*entry, before)) {
      lines = QuoteExchange(*call, before, *entry, declared, counter, credentials);
    } else {
      if (last_folded != nullptr && last_folded->sequence() == sequence - 1) before = &folded;
      lines = QuoteSpeech(message, before, counter, credentials);
    }
    for (int i = 0; i < message.tool_calls_size(); ++i) {
      if (answered.contains({sequence, i})) continue;
      const int position = lines.empty() ? 0 : lines.back().position() + 1;
      if (position < kPositions)
        lines.emplace_back(QuoteUnanswered(message, i, declared, credentials)).set_position(position);
    }
    for (Line& line : lines) {
      line.set_time(message.time().seconds());
      line.set_do_not_remember(entry->do_not_remember());
      all.push_back(std::move(line));
    }
  }
  return all;
}

}  // namespace contextd
