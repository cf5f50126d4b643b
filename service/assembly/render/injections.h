#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "memory/long_term/memory_index.h"
#include "service/assembly/render/message_renderer.h"

// The blocks that are sent among a session's messages without being in its log.
namespace contextd {

// The memories that a frame's injections name, by id.
using ShownMemories = absl::flat_hash_map<int64_t, MemoryPtr>;

// Memory or documents.
bool IsRetrieved(storage::InjectionKind kind);

// Whether the next turn may take it out again. The turn's context stays: it is small, and says when the turn took
// place.
bool IsPassing(storage::InjectionKind kind);

// Whether it is the newest of its kind in the turn of `request`. Memory and documents are one kind here. Any other
// injection is only carried along for the cache's sake: it counts as history, and goes at the next fold.
bool IsCurrent(const storage::Injection& injection, const storage::Frame& frame, int64_t request);

// The current injection of a kind, or null.
const storage::Injection* FindCurrent(storage::InjectionKind kind, const storage::Frame& frame, int64_t request);

// Counted in the slot that it belongs to.
RenderedMessage RenderInjection(const storage::Injection& injection, const storage::Frame& frame, int64_t request,
                                const ShownMemories& memories, const Model& model);

// Places a new injection for the turn of `request`: before the request while that costs no cache, and otherwise after
// the last message. It replaces one of its kind that was made with no message since.
void Inject(storage::Injection injection, int64_t request, Session& session);

// Returns whether there were any.
bool RemoveInjections(storage::Frame& frame, absl::FunctionRef<bool(const storage::Injection&)> matches);

}  // namespace contextd
