#pragma once

#include <memory>
#include <vector>

#include "retrieval/models/chat.h"
#include "retrieval/models/embedder.h"
#include "retrieval/models/reranker.h"
#include "service/agent/catalog.h"
#include "service/engine/options.h"

namespace contextd {

// The models that contextd itself uses. Any may be null.
struct Models {
  // A server that is down is no error. A bad URL, key file or folder is.
  static absl::StatusOr<Models> Load(const EngineOptions& options, const Catalog& catalog);

  std::vector<std::unique_ptr<ModelServer>> servers;
  std::unique_ptr<Embedder> embedder;
  std::unique_ptr<Reranker> reranker;
  std::unique_ptr<ChatModel> chat;
};

}  // namespace contextd
