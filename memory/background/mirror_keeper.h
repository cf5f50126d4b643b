#pragma once

#include <map>

#include "memory/store/tables/mirrors.h"
#include "retrieval/models/embedder.h"

namespace contextd {

// Gives each large collection a mirror where the store has pgvector, and keeps that up to date. Replicas take turns.
// For one thread.
class MirrorKeeper {
 public:
  // `from` is in chunks. The others must outlive it, and `embedder` may be null.
  MirrorKeeper(Store& store, const Embedder* embedder, int64_t from)
      : store_(store), embedder_(embedder), from_(from) {}

  // Returns whether there was anything to do.
  absl::StatusOr<bool> Advance();

 private:
  absl::StatusOr<bool> Advance(Transaction& txn, const Scope& collection);
  absl::StatusOr<bool> Create(Transaction& txn, const Scope& collection, const std::string& origin);

  Store& store_;
  const Embedder* const embedder_;
  const int64_t from_;
  CallContext call_ = CallContext::InBackground();
  // The generation and revision at which each collection last needed nothing.
  std::map<std::string, std::pair<int64_t, int64_t>> settled_;
};

}  // namespace contextd
