#pragma once

#include <string>

namespace contextd {

struct EngineOptions {
  std::string data_dir = "data";
  // Holds the vocabularies and, in embedder/, the default embedding model.
  std::string assets_dir;
  // Another model's folder, or "none" for keywords alone.
  std::string embedder_dir;
  // Empty: passages are ranked without a model.
  std::string reranker_dir;
  std::string agents_dir;
  std::string catalog_file;
  // Shared by session windows, memory indexes and agents. Less means more reads from the store, never other results.
  int cache_mb = 512;
};

}  // namespace contextd
