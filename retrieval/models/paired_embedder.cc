#include <fstream>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "base/fingerprint.h"
#include "base/json.h"
#include "base/status.h"
#include "retrieval/models/embedder.h"
#include "spdlog/spdlog.h"

// English goes to a small model, so that it does not wait for a multilingual one, or hold it in memory.
namespace contextd {
namespace {

// Reading all of a large model would slow every start, so its size and its last bytes stand for it.
absl::StatusOr<uint64_t> QuickFingerprint(const std::filesystem::path& file) {
  constexpr std::streamoff kBytes = 1 << 20;
  std::ifstream stream(file, std::ios::binary | std::ios::ate);
  const std::streamoff size = stream.tellg();
  std::string tail(kBytes, '\0');
  if (!stream.seekg(size - kBytes).read(tail.data(), kBytes))
    return absl::NotFoundError("cannot read " + file.string());
  return Fingerprint(tail, size);
}

class PairedEmbedder : public Embedder {
 public:
  PairedEmbedder(std::unique_ptr<Embedder> english, std::filesystem::path folder, uint64_t fingerprint)
      : english_(std::move(english)), folder_(std::move(folder)) {
    PrepareLike(*english_, absl::StrCat(english_->identity(), "+", absl::Hex(fingerprint)));
  }

  const Embedder& For(absl::string_view text) const override {
    return IsInOtherScript(text) ? Multilingual() : *english_;
  }

  bool IsForMainModel(absl::string_view text) const override { return !IsInOtherScript(text); }

  const Embedder& ForAll() const override {
    std::call_once(joining_, [&] {
      if (&Multilingual() != english_.get()) {
        if (auto joined = Joined(*english_, *multilingual_); joined.ok()) joined_ = *std::move(joined);
      }
    });
    return joined_ ? *joined_ : *english_;
  }

 protected:
  absl::StatusOr<Output> Run(CallContext& call, absl::Span<const absl::string_view> texts,
                             size_t bytes) const override {
    Output output{.identity = identity()};
    for (const absl::string_view text : texts) {
      ASSIGN_OR_RETURN(std::vector<Vector> one, For(text).EmbedAll(call, {std::string(text)}));
      output.vectors.push_back(one.front().size() == bytes ? std::move(one.front()) : Vector());
    }
    return output;
  }

 private:
  const Embedder& Multilingual() const {
    std::call_once(loading_, [&] {
      absl::StatusOr<std::unique_ptr<Embedder>> loaded = Embedder::Load(folder_);
      if (loaded.ok()) {
        multilingual_ = *std::move(loaded);
      } else {
        spdlog::warn(R"("event":"no_multilingual_embedder","error":{})", Quoted(loaded.status().message()));
      }
    });
    return multilingual_ ? *multilingual_ : *english_;
  }

  const std::unique_ptr<Embedder> english_;
  const std::filesystem::path folder_;
  mutable std::once_flag loading_;
  mutable std::unique_ptr<Embedder> multilingual_;
  mutable std::once_flag joining_;
  mutable std::unique_ptr<Embedder> joined_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Embedder>> Embedder::WithMultilingual(std::unique_ptr<Embedder> english,
                                                                     const std::filesystem::path& folder) {
  const absl::StatusOr<uint64_t> fingerprint =
      std::filesystem::exists(folder / "tokenizer.json")
          ? QuickFingerprint(folder / "model.onnx")
          : absl::NotFoundError(absl::StrCat(folder.string(), " has no tokenizer.json"));
  if (fingerprint.ok()) return std::make_unique<PairedEmbedder>(std::move(english), folder, *fingerprint);
  spdlog::warn(R"("event":"no_multilingual_embedder","error":{})", Quoted(fingerprint.status().message()));
  return english;
}

}  // namespace contextd
