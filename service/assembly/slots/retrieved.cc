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

bool IsPage(const storage::Injection& injection) { return injection.kind() == storage::INJECTION_KIND_PAGE; }

bool UsesDocuments(const Draft& draft) {
  return !draft.input.request.documents().empty() || !draft.input.agent.settings().retrieval().collections().empty();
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
  const bool over_new_budget =
      draft.HasCause(v1::EPOCH_CAUSE_BUDGET_CHANGED) || draft.HasCause(v1::EPOCH_CAUSE_AGENT_CHANGED);
  const int limit = over_new_budget ? std::min(draft.RetrievedLimit(), draft.Room()) : draft.Room();
  if (held == 0 || held <= limit) return {};
  const bool page_goes = draft.conversation().page_tokens > limit;
  return DropAndRecallAgain(FindInjections(draft.frame(), [&](const storage::Injection& old) {
    return IsPage(old) ? page_goes : old.request() == draft.live_sequence && IsRetrieved(old.kind());
  }));
}

bool NeedsDocuments(const Draft& draft) {
  const v1::AssembleContextRequest& request = draft.input.request;
  if (!UsesDocuments(draft)) return false;
  // The turn's newest documents count even if a search of memory has come since.
  const storage::Injection* newest = nullptr;
  for (const storage::Injection& old : draft.frame().injections()) {
    if (old.kind() == storage::INJECTION_KIND_DOCUMENTS && old.request() == draft.live_sequence) newest = &old;
  }
  return newest == nullptr || (!request.documents().empty() && newest->fingerprint() != DocumentsFingerprint(request));
}

FrameEdit MakeWayForDocuments(const Draft& draft) {
  const int page = draft.conversation().page_tokens;
  const bool page_goes =
      2 * page > (draft.HasRoomForPage() ? draft.RoomBesideHistory() : draft.allowance().retrieved());
  return DropAndRecallAgain(FindInjections(draft.frame(), [&](const storage::Injection& old) {
    return IsPage(old) ? page_goes
                       : old.kind() == storage::INJECTION_KIND_MEMORY &&
                             old.made_at() == draft.session().record.last_sequence();
  }));
}

int RoomForDocuments(const Draft& draft) {
  return std::min(draft.RetrievedLimit(), draft.RoomBesideHistory()) - draft.conversation().page_tokens;
}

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
  return std::min(draft.RetrievedLimit(), draft.Room() - draft.Tokens(v1::SLOT_HISTORY)) -
         draft.Tokens(v1::SLOT_RETRIEVED);
}

int RoomForPage(const Draft& draft) {
  constexpr int kPageTokens = 4000;
  constexpr int kWindowPerPage = 8;
  // Of a fixed slot. The page stays, and each later turn's search or documents need the rest.
  constexpr double kBesideSearch = 0.8;
  constexpr double kBesideDocuments = 0.5;
  const int held = draft.conversation().page_tokens;
  if (!draft.HasRoomForPage()) {
    const double share = UsesDocuments(draft) ? kBesideDocuments : kBesideSearch;
    return std::min(static_cast<int>(draft.allowance().retrieved() * share) - held, RoomForMemories(draft));
  }
  const int free = draft.Room() - draft.Tokens(v1::SLOT_HISTORY) - draft.Tokens(v1::SLOT_RETRIEVED);
  return std::min(std::min(kPageTokens, draft.allowance().max_input() / kWindowPerPage) - held, free);
}

void PlaceMemories(const Recall& recall, Draft& draft) {
  draft.gated = true;
  const Session& session = draft.session();
  MemoryHeading heading = HeadingFor(session);
  heading.chosen_from = recall.page_lines;
  FrameEdit page;
  InjectMemories(storage::INJECTION_KIND_PAGE, recall.page, heading, session, draft.memories, page);
  draft.Apply(std::move(page));

  heading = HeadingFor(session);
  const bool has_page = draft.conversation().page_tokens > 0;
  heading.chosen_from = has_page ? 0 : recall.page_lines;
  const int room = RoomForMemories(draft);
  const std::vector<MemoryPtr> fitting = FitMemories(recall.memories, draft.input.agent.settings().retrieval(),
                                                     std::min(room, recall.most_tokens), heading, draft.input.model);
  FrameEdit edit{.recall = FrameEdit::Recall{recall.gate, recall.missing_profile_fields}};
  InjectMemories(storage::INJECTION_KIND_MEMORY, fitting, heading, session, draft.memories, edit);
  // The page holds still, so a new day is told beside the new turn.
  if (const std::string date = MemoryBlock({}, heading);
      fitting.empty() && has_page && heading.today != 0 && MessageFits(date, room, draft.input.model)) {
    storage::Injection injection;
    injection.set_kind(storage::INJECTION_KIND_MEMORY);
    injection.set_today(heading.today);
    injection.set_text(date);
    Inject(std::move(injection), session, edit);
  }
  draft.Apply(std::move(edit));
}

std::vector<MemoryPtr> FitMemories(const std::vector<Recalled>& ranked, const v1::RetrievalOptions& options, int room,
                                   const MemoryHeading& heading, const Model& model) {
  const absl::TimeZone zone = heading.zone;
  constexpr int kShortestLine = 8;
  constexpr int kGapTokens = 1;
  // Once so many have not fitted, only scraps from far down the ranking would.
  constexpr int kMostMisfits = 24;
  if (ranked.empty()) return {};
  std::vector<MemoryPtr> chosen;
  // Where each memory starts that came with its companions.
  std::vector<size_t> starts;
  absl::flat_hash_set<std::string> written;
  int left = room - model.facts->overhead().message() - model.counter.Count(MemoryBlock({}, heading));
  int misfits = 0;
  for (const Recalled& found : ranked) {
    if (left < kShortestLine || misfits == kMostMisfits) break;
    std::vector<MemoryPtr> group = {found.memory};
    group.insert(group.end(), found.companions.begin(), found.companions.end());
    std::erase_if(group, [&](const MemoryPtr& memory) { return written.contains(RepeatKey(*memory)); });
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
    for (const MemoryPtr& memory : group) written.insert(RepeatKey(*memory));
    left -= cost;
    starts.push_back(chosen.size());
    chosen.insert(chosen.end(), group.begin(), group.end());
  }
  for (; !chosen.empty() && !MessageFits(MemoryBlock(chosen, heading), room, model); starts.pop_back())
    chosen.resize(starts.back());
  return chosen;
}

}  // namespace contextd
