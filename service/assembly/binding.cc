#include "service/assembly/binding.h"

#include <algorithm>

#include "base/fingerprint.h"

namespace contextd {

bool BindReasoning(const std::vector<CacheBlock>& blocks, const std::vector<int64_t>& withheld, const Model& model,
                   storage::Frame& frame) {
  frame.clear_prefix();
  if (!model.facts->binds_reasoning()) return false;
  uint64_t prefix = Fingerprint(model.name, blocks.front().fingerprint);
  uint64_t opening = prefix;
  // A reply to a request that we did not assemble saw the log as it is, and presumably these tools and this prompt.
  bool as_logged = !frame.routed();
  int64_t first_sent = kNewest;
  int64_t from = std::max(frame.reasoning_from(), withheld.empty() ? 0 : withheld.back() + 1);
  for (const CacheBlock& block : absl::MakeSpan(blocks).subspan(1)) {
    const RenderedMessage& entry = *block.entry;
    if (entry.reasons_after) {
      const bool imported = *entry.reasons_after == 0;
      if (imported && frame.imported_under() == 0) frame.set_imported_under(opening);
      const bool holds = imported ? as_logged && frame.imported_under() == opening : *entry.reasons_after == prefix;
      if (!holds) from = std::max(from, entry.message->sequence() + 1);
      first_sent = std::min(first_sent, entry.message->sequence());
    }
    prefix = Fingerprint(absl::StrCat(entry.content), prefix);
    if (entry.message->role() == v1::ROLE_SYSTEM) {
      opening = prefix;
    } else {
      as_logged &= entry.verbatim;
    }
  }
  frame.set_prefix(prefix);
  frame.set_reasoning_from(from);
  return first_sent < from;
}

}  // namespace contextd
