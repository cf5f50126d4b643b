// An embedding model behind an OpenAI-compatible endpoint.

#include <cmath>

#include "base/fingerprint.h"
#include "base/status.h"
#include "base/unicode.h"
#include "retrieval/models/embedder.h"
#include "retrieval/models/model_server.h"

namespace contextd {
namespace {

// What Text Embeddings Inference takes by default.
constexpr size_t kBatch = 32;
constexpr size_t kShortestTried = 128;

absl::StatusOr<Vector> ReadVector(const Json& numbers) {
  std::vector<float> values;
  values.reserve(numbers.items.size());
  for (const Json& number : numbers.items) values.push_back(static_cast<float>(number.AsDouble().value_or(NAN)));
  if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
    return Invalid("an embedding holds something other than numbers");
  Vector vector = Quantize(values);
  if (vector.empty()) return Invalid("an embedding is empty or all zeros");
  return vector;
}

class RemoteEmbedder : public Embedder {
 public:
  explicit RemoteEmbedder(const ModelServer& server) : server_(server) {}

 protected:
  absl::StatusOr<Output> Run(CallContext& call, absl::Span<const absl::string_view> texts,
                             size_t bytes) const override {
    Output output;
    for (size_t at = 0; at < texts.size(); at += kBatch)
      RETURN_IF_ERROR(AskAround(call, texts.subspan(at, kBatch), bytes, output));
    return output;
  }

 private:
  absl::Status Ask(CallContext& call, absl::Span<const absl::string_view> texts, size_t bytes, Output& output) const {
    Json input = Json::Array();
    for (const absl::string_view text : texts) input.items.push_back(Json::String(text.empty() ? "-" : text));
    return server_.Post(call, Json::Object().Add("input", std::move(input)), [&](const Json& reply) -> absl::Status {
      std::vector<Vector> vectors(texts.size());
      if (reply["data"].items.size() != texts.size()) return Invalid("data: must have an item for each input");
      for (const Json& item : reply["data"].items) {
        const size_t index = item["index"].AsInteger().value_or(&item - reply["data"].items.data());
        if (index >= vectors.size() || !vectors[index].empty()) return Invalid("data: an index is wrong");
        ASSIGN_OR_RETURN(vectors[index], ReadVector(item["embedding"]));
        if (bytes == 0) bytes = vectors[index].size();
        if (vectors[index].size() != bytes)
          return Invalid("embeddings have changed size; restart contextd to embed everything with the new model");
      }
      output.vectors.insert(output.vectors.end(), vectors.begin(), vectors.end());
      // A server of one model takes any name, and says which it has.
      output.identity =
          absl::StrCat("server-", absl::Hex(Fingerprint(reply["model"].text, Fingerprint(server_.model(), bytes))));
      return absl::OkStatus();
    });
  }

  // In the background, one text that the server will not take must not hold up all that wait behind it.
  absl::Status AskAround(CallContext& call, absl::Span<const absl::string_view> texts, size_t bytes,
                         Output& output) const {
    absl::Status status = Ask(call, texts, bytes, output);
    const bool their_fault = absl::IsInvalidArgument(status) || absl::IsInternal(status);
    if (!their_fault || !call.in_background() || (bytes == 0 && texts.size() == 1)) return status;
    Output unused;
    RETURN_IF_ERROR(Ask(call, {"test"}, bytes, unused));
    if (texts.size() > 1) {
      RETURN_IF_ERROR(AskAround(call, texts.first(texts.size() / 2), bytes, output));
      return AskAround(call, texts.subspan(texts.size() / 2),
                       output.vectors.back().empty() ? bytes : output.vectors.back().size(), output);
    }
    if (texts[0].size() > kShortestTried)
      return AskAround(call, {Prefix(texts[0], texts[0].size() / 2)}, bytes, output);
    output.vectors.emplace_back();
    return absl::OkStatus();
  }

  const ModelServer& server_;
};

}  // namespace

std::unique_ptr<Embedder> Embedder::Behind(const ModelServer& server) {
  return std::make_unique<RemoteEmbedder>(server);
}

}  // namespace contextd
