#pragma once

#include <string>

#include "memory/store/options.h"
#include "retrieval/models/server_options.h"

namespace contextd {

struct EngineOptions {
  StoreOptions store;
  // Holds the vocabularies and, in embedder/, the default embedding model.
  std::string assets_dir;
  // Another model's folder, or "none" for keywords alone.
  std::string embedder_dir;
  // Empty: passages are ranked without a model.
  std::string reranker_dir;
  // A server takes the place of the model in a folder.
  ModelServerOptions embeddings;
  ModelServerOptions rerank;
  std::string rerank_shape = "cohere";
  ModelServerOptions chat{.wait_ms = 2000};
  // 0: the catalog's for a model that it knows, within 32,000, and otherwise 8,192.
  int chat_window = 0;
  std::string agents_dir;
  std::string catalog_file;
  // Shared by session windows, proxy bodies, memory indexes and agents. Less means more reads from the store, never
  // other results.
  int cache_mb = 512;
  // With pgvector, a collection of so many chunks is searched in the database. A smaller one loads within seconds,
  // and is searched sooner in memory.
  int pgvector_from = 20'000;
  bool keep_calls = true;
  // With 0, past calls stay as long as their sessions.
  double calls_retention_days = 30;
};

}  // namespace contextd
