#pragma once

#include <vector>

#include "base/time_zone.h"
#include "retrieval/text/blocks.h"
#include "service/assembly/draft.h"

// Fills the retrieved slot with documents and memories that have been found elsewhere.
namespace contextd {

// What a message with an empty block costs.
int Framing(Label label, const Model& model);

bool MessageFits(const std::string& text, int room, const Model& model);

// Takes out what was retrieved for the live turn under a larger budget, so that it is chosen again.
FrameEdit DropOversizedRetrieval(const Draft& draft);

// Whether the live turn has no documents yet, or the caller has sent others.
bool NeedsDocuments(const Draft& draft);

// Takes out memory that was recalled since the last message. It shares the slot, so it is recalled again afterwards.
FrameEdit MakeWayForDocuments(const Draft& draft);

int RoomForDocuments(const Draft& draft);
FrameEdit PlaceDocuments(storage::Injection documents, const Draft& draft);

// What the gate and the search of memory found for a turn.
struct Recall {
  v1::GateDecision gate = v1::GATE_DECISION_CLOSED_DISABLED;
  // Best first.
  std::vector<Recalled> memories;
  // Lines of the person's page that are not yet in view, and that fit. They were chosen from `page_lines`, unless that
  // is 0.
  std::vector<MemoryPtr> page;
  int page_lines = 0;
  std::vector<std::string> missing_profile_fields;
  // What the evidence is good for.
  int most_tokens = std::numeric_limits<int>::max();
};

// Whether the live turn has yet to go through the gate.
bool NeedsRecall(const Draft& draft);

// Searching is of no use unless this is above 0.
int RoomForMemories(const Draft& draft);

// For more lines of the page. Under a fixed budget they take that from the room for memories.
int RoomForPage(const Draft& draft);

// Records the gate's decision, and injects the memories that fit. They join the draft's own.
void PlaceMemories(const Recall& recall, Draft& draft);

// The best of `ranked` whose block fits `room`.
std::vector<MemoryPtr> FitMemories(const std::vector<Recalled>& ranked, const v1::RetrievalOptions& options, int room,
                                   const MemoryHeading& heading, const Model& model);

}  // namespace contextd
