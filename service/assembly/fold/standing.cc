#include "service/assembly/fold/standing.h"

#include <algorithm>
#include <ranges>

#include "memory/session/message.h"
#include "memory/session/typed.h"
#include "service/assembly/render/units.h"
#include "service/formats/blocks.h"
#include "service/formats/tokens.h"

namespace contextd {
namespace {

// For a block's tags, and a marker between it and its neighbour.
constexpr int kTokensAround = 32;
// Shares of the room. Documents that pass the first are cut to the second, which leaves the conversation room to go on.
constexpr double kWholeUpTo = 0.94;
constexpr double kCutTo = 0.6;
constexpr int kLeastDocument = 200;

bool IsPlainInstruction(const v1::Message& message) {
  return message.role() == v1::ROLE_SYSTEM && !message.has_extra() &&
         std::ranges::all_of(message.parts(),
                             [](const v1::Part& part) { return part.has_text() && !part.has_extra(); });
}

int64_t EndOfOpening(const Session& session) {
  int64_t end = 0;
  for (const WindowMessage& item : session.history.window) {
    const v1::Message& message = item.message();
    if (item.sequence() != end + 1 || (IsConversation(message) && !IsFromHarness(message))) break;
    ++end;
  }
  return end;
}

// For each unit, the earliest that it cannot be sent without. A call that still waits for its result is its own.
struct Ties {
  Ties(const std::vector<Unit>& units, bool in_place) : earliest(units.size()), waiting(units.size()) {
    absl::flat_hash_map<absl::string_view, size_t> callers;
    size_t reply = 0;
    for (size_t at = 0; at < units.size(); ++at) {
      earliest[at] = at;
      for (const WindowMessage& item : units[at]) {
        if (LeansOnEarlier(item.message())) earliest[at] = std::min(earliest[at], reply);
        // In a request that contextd writes, a late result is a block of its own and an open call is closed.
        if (!in_place) continue;
        for (const v1::ToolCall& call : item.message().tool_calls()) callers[call.id()] = at;
        waiting[at] += item.message().tool_calls_size();
        const auto caller = item.entry->has_call() ? callers.find(item.entry->call().id()) : callers.end();
        if (caller == callers.end()) continue;
        earliest[at] = std::min(earliest[at], caller->second);
        --waiting[caller->second];
      }
      if (units[at].front().message().role() == v1::ROLE_ASSISTANT) reply = at;
    }
  }

  std::vector<size_t> earliest;
  std::vector<int> waiting;
};

}  // namespace

Standing::Standing(const Session& session, const Model& model, int room, int most, int64_t first) {
  const storage::Setting& setting = session.frame().setting();
  const bool in_place = setting.in_place();
  if (in_place) opening_ = EndOfOpening(session);
  const auto stands = [&](const WindowMessage& item) {
    if (item.sequence() <= opening_) return true;
    return !IsConversation(item.message()) && (in_place || setting.automatic() || !IsPlainInstruction(item.message()));
  };
  const std::vector<Unit> units = SplitUnits(session.history.window);
  const Ties ties(units, in_place);
  for (size_t end = units.size(), start = end; end > 0; end = start) {
    // The units from `start` on stay or go together.
    bool any = false;
    for (size_t needed = end - 1; start > needed; needed = std::min(needed, ties.earliest[start])) {
      --start;
      any |= ties.waiting[start] > 0 || std::ranges::any_of(units[start], stands);
    }
    const Unit group(units[start].data(), units[end - 1].end() - units[start].begin());
    int tokens = any ? kTokensAround : 0;
    for (const WindowMessage& item : group)
      tokens += any && (!in_place || stands(item)) ? MessageTokens(item.message(), model) : 0;
    if (!in_place && (!any || tokens > room - tokens_)) continue;
    tokens_ += tokens;
    for (const WindowMessage& item : group) until_[item.sequence()] = any ? kNewest : group.back().sequence();
  }
  if (setting.keeps_given()) AddDocuments(session, model, most - tokens_, first);
}

void Standing::AddDocuments(const Session& session, const Model& model, int most, int64_t first) {
  struct Size {
    int64_t sequence = 0;
    int text = 0;
    int attached = 0;
  };
  std::vector<Size> sizes;
  int64_t total = 0;
  const int64_t live = LiveSequence(session);
  for (const WindowMessage& item : session.history.window) {
    if (!IsDocument(item) || item.sequence() == live || item.sequence() < first) continue;
    const int text = model.counter.Count(TextOf(item.message()));
    sizes.push_back({item.sequence(), text, std::max(MessageTokens(item.message(), model) - text, 0)});
    total += text + sizes.back().attached + kTokensAround;
  }
  const bool fits = total <= static_cast<int64_t>(most * kWholeUpTo);
  // Each gets its least first. Attachments cannot be cut, so the newest stay whole as far as they can. Then the longest
  // texts are cut alike.
  int left = fits ? most : static_cast<int>(most * kCutTo);
  const auto masked = [](const Size& size) { return std::min(size.attached, kTokensAround); };
  auto oldest = sizes.end();
  for (; oldest != sizes.begin() && (fits || left > kLeastDocument); --oldest)
    left -= kTokensAround + std::min(oldest[-1].text, kLeastDocument) + masked(oldest[-1]);
  lacks_documents_ = oldest != sizes.begin();
  sizes.erase(sizes.begin(), oldest);
  std::vector<int> texts;
  for (const auto& size : std::views::reverse(sizes)) {
    storage::Cut& cut = documents_[size.sequence];
    cut.set_masked(!fits && size.attached - masked(size) > std::max(left, 0));
    const int attached = cut.masked() ? masked(size) : size.attached;
    left -= attached - masked(size);
    tokens_ += kTokensAround + attached;
    texts.push_back(size.text);
    until_[size.sequence] = kNewest;
  }
  std::ranges::sort(texts);
  int limit = std::numeric_limits<int>::max();
  for (size_t at = 0; !fits && at < texts.size() && limit == std::numeric_limits<int>::max(); ++at) {
    const int more = std::max(texts[at] - kLeastDocument, 0);
    const int share = std::max(left, 0) / static_cast<int>(texts.size() - at);
    if (more > share) limit = kLeastDocument + share;
    left -= more;
  }
  for (const Size& size : sizes) {
    storage::Cut& cut = documents_[size.sequence];
    tokens_ += std::min(size.text, limit);
    if (size.text > limit) cut.set_limit(limit);
    cut.set_given(cut.masked() || size.text > limit);
    cut.set_sequence(size.sequence);
  }
}

bool Standing::Stays(int64_t sequence, int64_t folded_through) const {
  if (sequence <= opening_) return true;
  const auto found = until_.find(sequence);
  return sequence <= folded_through && found != until_.end() && found->second > folded_through;
}

}  // namespace contextd
