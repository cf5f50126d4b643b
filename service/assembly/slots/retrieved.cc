#include "service/assembly/slots/retrieved.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "base/fingerprint.h"
#include "service/assembly/render/memory_block.h"

namespace contextd {
namespace {

uint64_t DocumentsFingerprint(const v1::AssembleContextRequest& request) {
  uint64_t fingerprint = 0;
  for (const v1::Document& document : request.documents()) fingerprint = Fingerprint(document, fingerprint);
  return fingerprint;
}

FrameEdit DropAndRecallAgain(std::vector<int> injections) {
  const bool any = !injections.empty();
  return {.removed_injections = std::move(injections), .invalidates_recall = any};
}

}  // namespace

int Framing(Label label, const Model& model) {
  return model.facts->overhead().message() + model.counter.Count(Block(label, ""));
}

bool MessageFits(const std::string& text, int room, const Model& model) {
  return model.counter.Fits(text, room - model.facts->overhead().message());
}

FrameEdit DropOversizedRetrieval(const Draft& draft) {
  const int held = draft.Tokens(v1::SLOT_RETRIEVED);
  const bool over_new_budget = draft.HasCause(v1::EPOCH_CAUSE_BUDGET_CHANGED) && held > draft.allowance().retrieved();
  if (held == 0 || (held <= draft.Room() && !over_new_budget)) return {};
  return DropAndRecallAgain(FindInjections(draft.frame(), [&](const storage::Injection& old) {
    return old.request() == draft.live_sequence && IsRetrieved(old.kind());
  }));
}

bool NeedsDocuments(const Draft& draft) {
  const v1::AssembleContextRequest& request = draft.input.request;
  if (request.documents().empty() && draft.input.agent.settings().retrieval().collections().empty()) return false;
  // The turn's newest documents count even if a search of memory has come since.
  const storage::Injection* newest = nullptr;
  for (const storage::Injection& old : draft.frame().injections()) {
    if (old.kind() == storage::INJECTION_KIND_DOCUMENTS && old.request() == draft.live_sequence) newest = &old;
  }
  return newest == nullptr || (!request.documents().empty() && newest->fingerprint() != DocumentsFingerprint(request));
}

FrameEdit MakeWayForDocuments(const Draft& draft) {
  return DropAndRecallAgain(FindInjections(draft.frame(), [&](const storage::Injection& old) {
    return old.kind() == storage::INJECTION_KIND_MEMORY && old.made_at() == draft.session().record.last_sequence();
  }));
}

int RoomForDocuments(const Draft& draft) { return std::min(draft.allowance().retrieved(), draft.RoomBesideHistory()); }

FrameEdit PlaceDocuments(storage::Injection documents, const Draft& draft) {
  documents.set_fingerprint(DocumentsFingerprint(draft.input.request));
  FrameEdit edit;
  Inject(std::move(documents), draft.session(), edit);
  return edit;
}

bool NeedsRecall(const Draft& draft) {
  return draft.frame().request() != draft.live_sequence || draft.frame().gate() == v1::GATE_DECISION_UNSPECIFIED;
}

int RoomForMemories(const Draft& draft) {
  // Memory injected later than the turn's documents would turn them into history.
  const storage::Injection* documents =
      FindCurrent(storage::INJECTION_KIND_DOCUMENTS, draft.frame(), draft.live_sequence);
  if (documents != nullptr && documents->made_at() != draft.session().record.last_sequence()) return 0;
  return std::min(draft.allowance().retrieved(), draft.Room() - draft.Tokens(v1::SLOT_HISTORY)) -
         draft.Tokens(v1::SLOT_RETRIEVED);
}

FrameEdit PlaceMemories(const Recall& recall, Draft& draft) {
  draft.gated = true;
  const std::vector<MemoryPtr> fitting = FitMemories(recall.memories, draft.input.agent.settings().retrieval(),
                                                     std::min(RoomForMemories(draft), recall.most_tokens),
                                                     ZoneNamed(draft.session().record.time_zone()), draft.input.model);
  FrameEdit edit = InjectMemories(fitting, draft.session(), draft.memories);
  edit.recall = {recall.gate, recall.missing_profile_fields};
  return edit;
}

std::vector<MemoryPtr> FitMemories(const std::vector<Recalled>& ranked, const v1::RetrievalOptions& options, int room,
                                   absl::TimeZone zone, const Model& model) {
  constexpr int kShortestLine = 8;
  constexpr int kGapTokens = 1;
  // Once so many have not fitted, only scraps from far down the ranking would.
  constexpr int kMostMisfits = 24;
  if (ranked.empty()) return {};
  std::vector<MemoryPtr> chosen;
  // Where each memory starts that came with its corrections.
  std::vector<size_t> starts;
  absl::flat_hash_set<std::string> written;
  int left = room - Framing(Label::kMemory, model);
  int misfits = 0;
  for (const Recalled& found : ranked) {
    if (left < kShortestLine || misfits == kMostMisfits) break;
    std::vector<MemoryPtr> group = {found.memory};
    group.insert(group.end(), found.corrections.begin(), found.corrections.end());
    std::erase_if(group, [&](const MemoryPtr& memory) { return written.contains(MemoryLine(*memory)); });
    absl::flat_hash_set<std::string> lines;
    for (const MemoryPtr& memory : group) {
      lines.insert(MemoryLine(*memory));
      if (std::string date = DateLine(*memory, zone); !written.contains(date)) lines.insert(std::move(date));
    }
    // Most lines under a date that is there already follow a gap.
    int cost = written.contains(DateLine(*found.memory, zone)) ? kGapTokens : 0;
    for (const std::string& line : lines) cost += model.counter.Count(line + "\n");
    const bool too_many = options.max_memories() > 0 && std::ssize(chosen) + std::ssize(group) > options.max_memories();
    misfits += cost > left || too_many ? 1 : 0;
    if (group.empty() || cost > left || too_many) continue;
    written.merge(lines);
    left -= cost;
    starts.push_back(chosen.size());
    chosen.insert(chosen.end(), group.begin(), group.end());
  }
  for (; !chosen.empty() && !MessageFits(MemoryBlock(chosen, zone), room, model); starts.pop_back())
    chosen.resize(starts.back());
  return chosen;
}

}  // namespace contextd
