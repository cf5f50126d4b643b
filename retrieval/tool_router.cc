#include "retrieval/tool_router.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "retrieval/base/status.h"
#include "retrieval/text/json.h"

namespace contextd {
namespace {

constexpr size_t kCandidates = 50;
// Users seldom use a description's words, so meaning counts for more than it does in memory.
constexpr float kVectorWeight = 0.7F;

// "getWeather" as "get Weather".
std::string SplitHumps(absl::string_view name) {
  std::string words;
  for (const char letter : name) {
    if (absl::ascii_isupper(letter) && !words.empty() && absl::ascii_islower(words.back())) words += ' ';
    words += letter;
  }
  return words;
}

// Appends what a schema says about its subject, and none of JSON Schema's own vocabulary.
void AppendProse(const Json& schema, std::string& text) {
  absl::StrAppend(&text, " ", schema["description"].text);
  for (const Json& value : schema["enum"].items) absl::StrAppend(&text, " ", value.text);
  for (const Json& property : schema["properties"].items) {
    absl::StrAppend(&text, " ", SplitHumps(property.key));
    AppendProse(property, text);
  }
  if (schema["items"].is_object()) AppendProse(schema["items"], text);
}

}  // namespace

ToolRouter::ToolRouter(const std::vector<v1::Tool>& tools) {
  int64_t id = 0;
  for (const v1::Tool& tool : tools) {
    const std::string name = SplitHumps(tool.name());
    std::string text = absl::StrCat(name, " ", name, " ", tool.description());  // The name counts double.
    AppendProse(Json::Parse(tool.parameters_json()).value_or(Json{}), text);
    index_.keywords.Add(id++, Terms(text));
    purposes_.push_back(absl::StrCat(absl::StrReplaceAll(name, {{"_", " "}}), ": ", tool.description()));
  }
}

int64_t ToolRouter::unembedded() const {
  const absl::ReaderMutexLock lock(&mutex_);
  return static_cast<int64_t>(purposes_.size() - embedded_);
}

absl::Status ToolRouter::Embed(const Embedder& embedder, size_t most) {
  const absl::MutexLock one_at_a_time(&embedding_);
  for (int64_t left = unembedded(); most > 0 && left > 0; --most, --left) {
    const int64_t id = std::ssize(purposes_) - left;
    ASSIGN_OR_RETURN(const Vector vector, embedder.Embed(purposes_[id]));
    const absl::MutexLock lock(&mutex_);
    index_.vectors.Add(id, vector);
    ++embedded_;
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Hit>> ToolRouter::Rank(const Question& question, const Embedder* embedder,
                                                  Eligible eligible) {
  Query query{question.Terms()};
  if (embedder != nullptr && purposes_.size() <= kEmbeddedOnTheSpot)
    RETURN_IF_ERROR(Embed(*embedder, purposes_.size()));
  if (embedder != nullptr && unembedded() == 0) {
    ASSIGN_OR_RETURN(query.vector, embedder->Embed(question.Joined()));
    query.unrelated = embedder->Unrelated(question.text);
  }
  const absl::ReaderMutexLock lock(&mutex_);
  std::vector<int64_t> ids = index_.Candidates(query, kCandidates, eligible);
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
  std::vector<Hit> hits = index_.Measure(query, ids, index_.keywords.Explain(query.terms, ids));
  Fuse(absl::MakeSpan(hits), {.vector_weight = kVectorWeight, .least_similarity = -0.1F});
  KeepBest(hits, hits.size());
  return hits;
}

}  // namespace contextd
