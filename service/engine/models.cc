#include "service/engine/models.h"

#include <spdlog/spdlog.h>

#include "base/status.h"

namespace contextd {
namespace {

constexpr int kUnknownWindow = 8192;
// Models summarise a longer text worse, and a served model often has less than its full window.
constexpr int kLargestUsualWindow = 32000;

// A model that the operator named must load. The default one may be missing.
absl::StatusOr<std::unique_ptr<Embedder>> LoadEmbedder(const EngineOptions& options) {
  if (options.embedder_dir == "none") return nullptr;
  if (!options.embedder_dir.empty()) return Within("--embedder_dir", Embedder::Load(options.embedder_dir));
  absl::StatusOr<std::unique_ptr<Embedder>> embedder =
      Embedder::Load(std::filesystem::path(options.assets_dir) / "embedder");
  if (embedder.ok())
    return Embedder::WithMultilingual(*std::move(embedder), std::filesystem::path(options.assets_dir) / "multilingual");
  spdlog::warn(
      R"("event":"no_embedder","message":"NO EMBEDDING MODEL: recall uses keywords alone. Run `make setup` or set --embedder_dir.","error":{})",
      Quoted(embedder.status().message()));
  return nullptr;
}

ChatModel::Facts FactsOf(const EngineOptions& options, const Catalog& catalog) {
  const Model model = catalog.FindModel(options.chat.model, v1::FORMAT_OPENAI_CHAT);
  const int usual = model.known ? std::min(model.facts->window(), kLargestUsualWindow) : kUnknownWindow;
  return {options.chat_window > 0 ? options.chat_window : usual, model.facts->output_field(), model.counter};
}

}  // namespace

absl::StatusOr<Models> Models::Load(const EngineOptions& options, const Catalog& catalog) {
  if (!options.embeddings.url.empty() && !options.embedder_dir.empty())
    return Invalid("set --embeddings_url or --embedder_dir, not both");
  if (!options.rerank.url.empty() && !options.reranker_dir.empty())
    return Invalid("set --rerank_url or --reranker_dir, not both");
  ASSIGN_OR_RETURN(auto embeddings, ModelServer::Create("embeddings", "/embeddings", options.embeddings));
  ASSIGN_OR_RETURN(auto rerank, ModelServer::Create("rerank", "/rerank", options.rerank));
  ASSIGN_OR_RETURN(auto chat, ModelServer::Create("chat", "/chat/completions", options.chat));

  Models models;
  if (embeddings) {
    models.embedder = Embedder::Behind(*embeddings);
    CallContext briefly;  // If it does not answer now, the worker keeps trying.
    models.embedder->Prepare(briefly).IgnoreError();
  } else {
    ASSIGN_OR_RETURN(models.embedder, LoadEmbedder(options));
  }
  if (rerank)
    models.reranker =
        Reranker::Behind(*rerank, options.rerank_shape == "cohere" ? Reranker::Shape::kCohere
                                                                   : Reranker::Shape::kTextEmbeddingsInference);
  if (!options.reranker_dir.empty()) {
    ASSIGN_OR_RETURN(models.reranker, Within("--reranker_dir", Reranker::Load(options.reranker_dir)));
  }
  if (chat) models.chat = std::make_unique<ChatModel>(*chat, FactsOf(options, catalog));
  for (std::unique_ptr<ModelServer>* server : {&embeddings, &rerank, &chat}) {
    if (*server) models.servers.push_back(std::move(*server));
  }
  return models;
}

}  // namespace contextd
