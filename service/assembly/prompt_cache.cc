#include "service/assembly/prompt_cache.h"

#include <algorithm>

namespace contextd {
namespace {

constexpr size_t kMostMarks = 4;

}  // namespace

bool HasCacheExpired(const Session& session, const Params& params, const Model& model) {
  const int lifetime = params.cache_seconds > 0 ? params.cache_seconds : model.facts->cache().seconds();
  const std::vector<WindowMessage>& window = session.history.window;
  const auto sent = std::ranges::lower_bound(window, session.frame().sent_through(), {}, &WindowMessage::sequence);
  // The reply stands for a last message that the client has dropped.
  if (lifetime == 0 || model.facts->min_cached_tokens() == 0 || sent == window.end() ||
      (sent->sequence() != session.frame().sent_through() && !session.record.has_revisions())) {
    return false;
  }
  return window.back().message().time().seconds() - sent->message().time().seconds() > lifetime;
}

void PlaceMarks(const std::vector<CacheBlock>& blocks, size_t shared, bool split, const Params& params,
                const Model& model, Prompt& prompt) {
  if (!model.takes_marks()) return;
  const size_t most = kMostMarks - (params.implicit_breakpoint ? 1 : 0);
  // `end` counts blocks, of which the first is the tools.
  const auto mark = [&](size_t end) {
    const auto takes_one = [&] {
      return model.format == v1::FORMAT_ANTHROPIC || blocks[end - 1].rendered->message->role() != v1::ROLE_ASSISTANT;
    };
    while (end > 1 && !takes_one()) --end;
    if (end > 1 && prompt.marks.size() < most) prompt.marks.insert(end - 2);
  };
  // In order of worth. The next step of a tool loop reads all of this request.
  mark(blocks.size());
  // A provider looks back only so far from a mark, and many parallel calls would hide the last request's end.
  mark(shared);
  // The next turn may come without this one's documents.
  const auto passing =
      std::find_if(blocks.begin() + 1, blocks.end(), [](const auto& each) { return each.rendered->passing; });
  if (passing != blocks.end()) mark(passing - blocks.begin());
  // These outlast a fold, and serve other sessions and other agents.
  if (blocks[1].rendered->message->role() == v1::ROLE_SYSTEM) mark(2);
  prompt.marks_shared = split && prompt.marks.size() < most;
}

}  // namespace contextd
