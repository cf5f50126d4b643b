#pragma once

#include <atomic>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/synchronization/mutex.h"
#include "base/call_context.h"
#include "retrieval/index/landmarks.h"
#include "retrieval/index/vector.h"

namespace contextd {

class ModelServer;

// Turns the first 4 KB of a text into a vector. That is empty for text that the model cannot read, such as Chinese for
// an English model. Thread-safe.
class Embedder {
 public:
  // A sentence-transformer model, prepared. It is mean-pooled unless it pools itself. See Encoder::Load.
  static absl::StatusOr<std::unique_ptr<Embedder>> Load(const std::filesystem::path& folder);
  // `english` reads English, and the model in `folder` every other script. That one is loaded when it is first needed.
  // The two models' vectors share an index, in which one's are unlike all of the other's.
  static absl::StatusOr<std::unique_ptr<Embedder>> WithMultilingual(std::unique_ptr<Embedder> english,
                                                                    const std::filesystem::path& folder);
  // An OpenAI-compatible endpoint, which must outlive it.
  static std::unique_ptr<Embedder> Behind(const ModelServer& server);
  virtual ~Embedder() = default;

  // The one model that reads `text`.
  virtual const Embedder& For(absl::string_view /*text*/) const { return *this; }
  // Whether that is the one which reads English.
  virtual bool IsForMainModel(absl::string_view /*text*/) const { return true; }
  // The one for knowledge, which finds a text by a question in any language. Its vectors are of a size of their own.
  virtual const Embedder& ForAll() const { return *this; }
  // The one that reads both.
  const Embedder& ForBoth(absl::string_view a, absl::string_view b) const {
    return IsForMainModel(a) ? For(b) : For(a);
  }

  // Learns the model's identity and thresholds, unless it has. Until then nothing is embedded.
  absl::Status Prepare(CallContext& call) const;
  bool is_prepared() const { return traits().bytes > 0; }

  // For a search, which can do without: empty if the model fails.
  Vector Embed(CallContext& call, absl::string_view text) const;
  absl::StatusOr<std::vector<Vector>> EmbedAll(CallContext& call, absl::Span<const std::string> texts) const;

  // How alike two texts are: about 0 if they are unrelated, and 1 if they are equal. Unset unless both have a vector.
  std::optional<float> Compare(CallContext& call, absl::string_view a, absl::string_view b) const;

  // What its vectors are stored under, so that two models' are never compared. It changes once, on being prepared.
  const std::string& identity() const { return traits().identity; }
  // The cosine that this model seldom passes for sentences with nothing in common, in the language of `text`.
  // Thresholds are measured from it.
  virtual float Unrelated(absl::string_view text) const;

  // In the language of `text`. They are embedded on first use. Null if that fails.
  const Landmarks* landmarks(CallContext& call, absl::string_view text) const;

 protected:
  struct Output {
    std::vector<Vector> vectors;
    std::string identity;
  };

  // Whether a fifth of its bytes are letters of a script other than the Latin. Punctuation and emoji are not.
  static bool IsInOtherScript(absl::string_view text);
  // Both models' vectors, end to end: the English one is far better at a paraphrase, and the other crosses languages.
  // They must outlive it.
  static absl::StatusOr<std::unique_ptr<Embedder>> Joined(const Embedder& english, const Embedder& multilingual);

  // In place of Prepare, for one that only passes texts on.
  void PrepareLike(const Embedder& other, std::string identity);

  // No text is blank. Vectors must have `bytes` each, unless that is 0.
  virtual absl::StatusOr<Output> Run(CallContext& call, absl::Span<const absl::string_view> texts,
                                     size_t bytes) const = 0;

 private:
  struct Traits {
    std::string identity = "unprepared";
    size_t bytes = 0;
    float unrelated_english = 0;
    float unrelated_chinese = 0;
  };

  const Traits& traits() const { return *traits_.load(); }

  const Traits unprepared_;
  mutable absl::Mutex preparing_;
  mutable Traits prepared_;
  mutable std::atomic<const Traits*> traits_ = &unprepared_;
  mutable absl::Mutex landmarks_mutex_;
  // For English, and for Chinese. That mutex guards them.
  mutable std::array<std::optional<Landmarks>, 2> landmarks_;
};

// For an embedder that may be null.
inline std::string IdentityOf(const Embedder* embedder) { return embedder != nullptr ? embedder->identity() : "none"; }

}  // namespace contextd
