#include "service/engine/engine.h"

#include "memory/store/open.h"
#include "service/engine/manage/agent_files.h"

namespace contextd {
namespace {

size_t CacheBytes(const EngineOptions& options) { return static_cast<size_t>(options.cache_mb) << 20; }

}  // namespace

absl::StatusOr<std::unique_ptr<Engine>> Engine::Create(const EngineOptions& options, Observer observer,
                                                       std::function<absl::Time()> clock) {
  Resources resources;
  ASSIGN_OR_RETURN(resources.catalog, Catalog::Load(options.assets_dir, options.catalog_file));
  if (!options.agents_dir.empty()) {
    ASSIGN_OR_RETURN(resources.agent_files, ReadAgentFolder(options.agents_dir, *resources.catalog));
  }
  ASSIGN_OR_RETURN(resources.models, Models::Load(options, *resources.catalog));
  ASSIGN_OR_RETURN(resources.store, OpenStore(options.store));
  return std::unique_ptr<Engine>(new Engine(std::move(resources), options, std::move(observer), std::move(clock)));
}

Engine::Engine(Resources resources, const EngineOptions& options, Observer observer, std::function<absl::Time()> clock)
    : resources_(std::move(resources)),
      short_term_(*resources_.store, resources_.catalog->counter(), CacheBytes(options) / 16 * 6),
      openings_(CacheBytes(options) / 16),
      long_term_(*resources_.store, models().embedder.get(), {.cache_bytes = CacheBytes(options) / 2}),
      texts_(*resources_.store, models().embedder.get()),
      purger_(*resources_.store),
      worker_(*resources_.store, models().embedder.get(), long_term_, texts_, options.pgvector_from),
      janitor_(
          *resources_.store, short_term_, long_term_, purger_,
          options.calls_retention_days > 0 ? absl::Hours(24) * options.calls_retention_days : absl::InfiniteDuration(),
          clock),
      chat_worker_(models().chat ? std::make_unique<ChatWorker>(*resources_.store, *models().chat, clock) : nullptr),
      agents_(*resources_.store, *resources_.catalog, worker_, std::move(resources_.agent_files),
              CacheBytes(options) / 16),
      sessions_(*resources_.store, short_term_, openings_, resources_.catalog->counter(), observer),
      memories_({*resources_.store, short_term_, openings_, long_term_, purger_, worker_, clock}),
      documents_(*resources_.store, long_term_, worker_, resources_.catalog->counter()),
      audits_(*resources_.catalog, agents_, texts_, models().embedder.get(), models().reranker.get()),
      calls_(*resources_.store, *resources_.catalog, agents_),
      overview_(*resources_.store, options.keep_calls, clock),
      ledger_(*resources_.store, *resources_.catalog, clock),
      turns_({*resources_.store, *resources_.catalog, agents_, short_term_, long_term_, texts_, worker_,
              chat_worker_.get(), models(), ledger_, std::move(observer), clock, options.keep_calls}),
      exchanges_({*resources_.store, *resources_.catalog, agents_, turns_, openings_, std::move(clock)}) {}

Engine::~Engine() {
  for (const std::unique_ptr<ModelServer>& server : models().servers) server->Stop();
  ledger_.Flush(CallContext::InBackground()).IgnoreError();
  store().Stop();
}

}  // namespace contextd
