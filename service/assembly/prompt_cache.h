#pragma once

#include "memory/session/session.h"
#include "service/assembly/render/rendered_message.h"
#include "service/formats/format.h"

// What an assembly knows of the provider's prompt cache, and asks of it.
namespace contextd {

// The tools or one message of a request. A provider caches a run of these from the start.
struct CacheBlock {
  uint32_t fingerprint = 0;
  int tokens = 0;
  // Null for the first, which is the tools.
  const RenderedMessage* rendered = nullptr;
};

// Whether the session's new messages came too late for what its last request cached. It goes by their own times, so
// that a retry or a replay decides the same.
bool HasCacheExpired(const Session& session, const Params& params, const Model& model);

// Marks where this request is to read the cache, and where later ones will. `shared` is how many of `blocks` the last
// request had too. `split` is the system slot's.
void PlaceMarks(const std::vector<CacheBlock>& blocks, size_t shared, bool split, const Params& params,
                const Model& model, Prompt& prompt);

}  // namespace contextd
