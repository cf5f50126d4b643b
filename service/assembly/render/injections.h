#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "memory/long_term/recalled.h"
#include "service/assembly/render/memory_block.h"
#include "service/assembly/render/message_renderer.h"

// The blocks that are sent among a session's messages without being in its log.
namespace contextd {

// The memories that a frame's injections name, by id.
using ShownMemories = absl::flat_hash_map<int64_t, MemoryPtr>;

// Stands in the user role when a request would otherwise end on the assistant, which providers refuse.
inline constexpr const char* kNoReply = "[automatic marker: the user has not replied]";

// Memory or documents.
bool IsRetrieved(storage::InjectionKind kind);

// Whether the next turn may take it out again. The turn's context stays: it is small, and says when the turn took
// place.
bool IsPassing(storage::InjectionKind kind);

// Whether it is the newest of its kind in the turn of `live_sequence`. Memory and documents are one kind here. Any
// other injection is only carried along for the cache's sake: it counts as history, and goes at the next fold. The
// person's page is always current.
bool IsCurrent(const storage::Injection& injection, const storage::Frame& frame, int64_t live_sequence);

// The current injection of a kind, or null.
const storage::Injection* FindCurrent(storage::InjectionKind kind, const storage::Frame& frame, int64_t live_sequence);

// Counted in the slot that it belongs to.
RenderedMessage RenderInjection(const storage::Injection& injection, const storage::Frame& frame, int64_t live_sequence,
                                const ShownMemories& memories, const Model& model);

// Adds an injection for the live turn to `edit`. It goes before the live message while that costs no cache, and
// otherwise after the last message.
void Inject(storage::Injection injection, const Session& session, FrameEdit& edit);

// Injects these memories, unless there are none, and adds them to `shown`.
void InjectMemories(storage::InjectionKind kind, const std::vector<MemoryPtr>& memories, const MemoryHeading& heading,
                    const Session& session, ShownMemories& shown, FrameEdit& edit);

// It has today's date, unless a block in view gives that.
MemoryHeading HeadingFor(const Session& session);

}  // namespace contextd
