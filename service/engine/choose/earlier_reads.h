#pragma once

#include "memory/store/store.h"
#include "service/assembly/draft.h"

namespace contextd {

// A client may answer a second read of a file with a few words, such as "unchanged since you read it". If a fold has
// taken the first read, this puts its text back among the excerpts, or unmasks it.
absl::Status RestoreEarlierReads(const CallContext& call, Store& store, Draft& draft);

}  // namespace contextd
