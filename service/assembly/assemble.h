#pragma once

#include "service/assembly/draft.h"
#include "service/assembly/fold/fold.h"
#include "service/assembly/report.h"

// The steps of assembling a request, in order. None does any I/O. Between them the engine adds what it has searched
// for: see service/engine/assemble_request.cc.
namespace contextd {

// Brings the live turn's instructions up to date, and builds the system slot and the budget. `memories` are those that
// the frame names and that still exist.
absl::StatusOr<Draft> BeginDraft(const AssemblyInput& input, ShownMemories memories, Session& session);

// Settles what stays the same through an epoch: the tools and the allowances.
void FixPrefix(Offer offer, Draft& draft);

// The room that history must be folded into, if a fold is due. Fails if what is never cut exceeds max_input.
absl::StatusOr<std::optional<FoldRoom>> PlanFold(Draft& draft);

void FoldHistory(const FoldRoom& room, Meanings meanings, Draft& draft);

// Writes the request, and records it in the frame for the caller to commit.
absl::StatusOr<Assembly> Finish(Draft& draft);

}  // namespace contextd
