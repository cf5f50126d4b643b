#include "service/assembly/binding.h"

#include <algorithm>

#include "base/fingerprint.h"
#include "service/assembly/render/body.h"

namespace contextd {

namespace {

// A client answers for its own body, so there only the edits count. With none before it, any reasoning holds.
void BindToEdits(const Draft& draft, const std::vector<CacheBlock>& blocks, FrameEdit::Reasoning& reasoning) {
  const Amendments amendments = AmendmentsOf(draft);
  uint64_t edits = amendments.tools ? draft.offer.fingerprint : 0;
  if (!amendments.before.empty() || !amendments.after.empty())
    edits = Fingerprint(amendments.before + amendments.after, edits);
  int64_t next = draft.input.client->sequences.front();
  for (const CacheBlock& block : absl::MakeSpan(blocks).subspan(1)) {
    const RenderedMessage& rendered = *block.rendered;
    const int64_t sequence = rendered.message->sequence();
    if (sequence == 0 && rendered.message->role() == v1::ROLE_SYSTEM) continue;
    if (draft.input.client->HasBetween(next - 1, sequence)) edits = Fingerprint(absl::StrCat(sequence), edits);
    next = std::max(next, sequence + 1);
    if (rendered.reasons_after.value_or(edits) != edits) reasoning.from = std::max(reasoning.from, sequence + 1);
    if (!rendered.in_place || !rendered.verbatim) edits = Fingerprint(absl::StrCat(rendered.content), edits);
  }
  reasoning.prefix = edits;
}

}  // namespace

FrameEdit BindReasoning(const Draft& draft) {
  const Model& model = draft.input.model;
  const storage::Frame& frame = draft.frame();
  FrameEdit::Reasoning reasoning{.from = frame.reasoning_from(), .imported_under = frame.imported_under()};
  if (!model.binds_reasoning()) return {.reasoning = reasoning};

  const std::vector<CacheBlock> blocks = CacheBlocks(draft, draft.conversation());
  const std::vector<int64_t>& withheld = draft.conversation().withheld;
  uint64_t prefix = Fingerprint(model.name, blocks.front().fingerprint);
  uint64_t opening = prefix;
  // A reply to a request that we did not assemble saw the log as it is, and presumably these tools and this prompt.
  bool as_logged = !frame.routed();
  if (!withheld.empty()) reasoning.from = std::max(reasoning.from, withheld.back() + 1);
  if (draft.input.client != nullptr) {
    BindToEdits(draft, blocks, reasoning);
    return {.reasoning = reasoning};
  }
  for (const CacheBlock& block : absl::MakeSpan(blocks).subspan(1)) {
    const RenderedMessage& rendered = *block.rendered;
    if (rendered.reasons_after) {
      const bool imported = *rendered.reasons_after == 0;
      if (imported && reasoning.imported_under == 0) reasoning.imported_under = opening;
      const bool holds =
          imported ? as_logged && reasoning.imported_under == opening : *rendered.reasons_after == prefix;
      if (!holds) reasoning.from = std::max(reasoning.from, rendered.message->sequence() + 1);
    }
    prefix = Fingerprint(absl::StrCat(rendered.content), prefix);
    if (rendered.message->role() == v1::ROLE_SYSTEM) {
      opening = prefix;
    } else {
      as_logged &= rendered.verbatim;
    }
  }
  reasoning.prefix = prefix;
  return {.reasoning = reasoning};
}

}  // namespace contextd
