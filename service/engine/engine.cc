#include "service/engine/engine.h"

#include <spdlog/spdlog.h>

#include "memory/store/sqlite.h"
#include "retrieval/text/json.h"
#include "service/engine/agent_files.h"

namespace contextd {
namespace {

// A model that the operator named must load. The default one may be missing.
absl::StatusOr<std::unique_ptr<Embedder>> LoadEmbedder(const EngineOptions& options) {
  if (options.embedder_dir == "none") return nullptr;
  if (!options.embedder_dir.empty()) return Within("--embedder_dir", Embedder::Load(options.embedder_dir));
  absl::StatusOr<std::unique_ptr<Embedder>> embedder =
      Embedder::Load(std::filesystem::path(options.assets_dir) / "embedder");
  if (embedder.ok()) return embedder;
  spdlog::warn(
      R"("event":"no_embedder","message":"NO EMBEDDING MODEL: recall uses keywords alone. Run `make setup` or set --embedder_dir.","error":{})",
      Quoted(embedder.status().message()));
  return nullptr;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Engine>> Engine::Create(const EngineOptions& options, Observer observer,
                                                       std::function<absl::Time()> clock) {
  Resources resources;
  ASSIGN_OR_RETURN(resources.catalog, Catalog::Load(options.assets_dir, options.catalog_file));
  if (!options.agents_dir.empty()) {
    ASSIGN_OR_RETURN(resources.agent_files, ReadAgentFolder(options.agents_dir, *resources.catalog));
  }
  ASSIGN_OR_RETURN(resources.embedder, LoadEmbedder(options));
  if (!options.reranker_dir.empty()) {
    ASSIGN_OR_RETURN(resources.reranker, Within("--reranker_dir", Reranker::Load(options.reranker_dir)));
  }
  ASSIGN_OR_RETURN(resources.store, OpenSqlite(options.data_dir));
  return std::unique_ptr<Engine>(new Engine(std::move(resources), static_cast<size_t>(options.cache_mb) << 20,
                                            std::move(observer), std::move(clock)));
}

Engine::Engine(Resources resources, size_t cache_bytes, Observer observer, std::function<absl::Time()> clock)
    : resources_(std::move(resources)),
      short_term_(*resources_.store, cache_bytes / 16 * 7),
      long_term_(*resources_.store, resources_.embedder.get(), {.cache_bytes = cache_bytes / 2}),
      purger_(*resources_.store),
      worker_(*resources_.store, resources_.embedder.get(), long_term_, purger_, clock),
      agents_(*resources_.store, *resources_.catalog, worker_, std::move(resources_.agent_files), cache_bytes / 16),
      sessions_(*resources_.store, short_term_, resources_.catalog->counter(), observer),
      memories_({*resources_.store, short_term_, long_term_, purger_, worker_, clock}),
      documents_(*resources_.store, worker_, resources_.catalog->counter()),
      audits_(*resources_.catalog, agents_, resources_.embedder.get(), resources_.reranker.get()),
      turns_({*resources_.store, *resources_.catalog, agents_, short_term_, long_term_, worker_,
              resources_.embedder.get(), resources_.reranker.get(), std::move(observer), std::move(clock)}) {}

}  // namespace contextd
