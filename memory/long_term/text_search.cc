#include "memory/long_term/text_search.h"

#include "absl/strings/str_cat.h"
#include "base/fingerprint.h"
#include "memory/background/give_way.h"
#include "memory/store/tables/text_vectors.h"

namespace contextd {
namespace {

// Keywords find nothing across languages, so such a search waits for more.
constexpr size_t kOnTheSpotAcrossLanguages = 200;
constexpr size_t kBytesPerVector = 200;
// The vector of a text that no agent has any more goes in the end. One that is still needed is made again.
constexpr absl::Duration kLifetime = absl::Hours(24 * 90);

int64_t KeyOf(const std::string& text) { return static_cast<int64_t>(Fingerprint(text)); }

}  // namespace

absl::Status TextSearch::Fill(CallContext& call, const Embedder& model, size_t most, bool all_or_none,
                              TextIndex& index) {
  const std::string& identity = model.identity();
  const size_t first = index.size() - index.unembedded(identity);
  const absl::Span<const std::string> texts = index.meanings().subspan(first);
  if (texts.empty()) return absl::OkStatus();
  const auto cache_key = [&](const std::string& text) { return absl::StrCat(identity, KeyOf(text)); };
  const auto remember = [&](const std::string& text, const Vector& vector) {
    recent_.Put(cache_key(text), std::make_shared<const Vector>(vector), vector.size() + kBytesPerVector);
  };
  std::vector<Vector> vectors;
  std::vector<size_t> missing;
  RETURN_IF_ERROR(store_.Read(call, [&](Transaction& txn) -> absl::Status {
    for (const std::string& text : texts) {
      if (const std::shared_ptr<const Vector> known = recent_.Get(cache_key(text))) {
        vectors.push_back(*known);
        continue;
      }
      ASSIGN_OR_RETURN(const std::optional<Vector> stored, ReadTextVector(txn, identity, KeyOf(text)));
      if (!stored && missing.size() == most) break;
      if (stored) {
        remember(text, *stored);
      } else {
        missing.push_back(vectors.size());
      }
      vectors.push_back(stored.value_or(Vector()));
    }
    return absl::OkStatus();
  }));
  if (all_or_none && vectors.size() < texts.size()) return absl::OkStatus();
  if (!missing.empty()) {
    std::vector<std::string> fresh(missing.size());
    std::ranges::transform(missing, fresh.begin(), [&](size_t at) { return texts[at]; });
    const auto embed = [&] { return model.EmbedAll(call, fresh); };
    ASSIGN_OR_RETURN(const std::vector<Vector> made, call.in_background() ? GivingWay(embed) : embed());
    for (size_t i = 0; i < missing.size(); ++i) remember(fresh[i], vectors[missing[i]] = made[i]);
    // A store that cannot be written, such as a full one, stops no search.
    store_
        .Write(call,
               [&](Transaction& txn) -> absl::Status {
                 const absl::Time now = absl::Now();
                 for (size_t i = 0; i < fresh.size(); ++i)
                   RETURN_IF_ERROR(WriteTextVector(txn, identity, KeyOf(fresh[i]), made[i], now));
                 return DeleteTextVectorsBefore(txn, now - kLifetime);
               })
        .IgnoreError();
  }
  index.AddVectors(identity, first, vectors);
  return absl::OkStatus();
}

TextSearch::Found TextSearch::Search(CallContext& call, const Question& question, Eligible eligible,
                                     const std::shared_ptr<TextIndex>& index, Meaning meaning) {
  Query query{question.Terms()};
  std::string identity;
  const std::string request = question.Joined();
  if (embedder_ != nullptr && index->size() > 0 &&
      (meaning == Meaning::kInAnyLanguage || embedder_->IsForMainModel(request))) {
    const Embedder& model = embedder_->ForBoth(index->sample(), request);
    const bool across = &model != &embedder_->For(index->sample());
    Fill(call, model, across ? kOnTheSpotAcrossLanguages : kOnTheSpot, /*all_or_none=*/true, *index).IgnoreError();
    if (index->unembedded(model.identity()) == 0) {
      identity = model.identity();
      // The call remembers a text's vector, which must then be the one that recall would make.
      query.vector = &model == &embedder_->For(request)
                         ? embedder_->Embed(call, request)
                         : model.EmbedAll(call, {request}).value_or(std::vector<Vector>(1)).front();
      query.unrelated = model.Unrelated(question.text);
    } else {
      Enqueue(index, across ? &model : nullptr);
    }
  }
  return {index->Rank(identity, query, eligible), identity};
}

void TextSearch::Enqueue(const std::shared_ptr<TextIndex>& index, const Embedder* model) {
  if (embedder_ == nullptr) return;
  const absl::MutexLock lock(&mutex_);
  const auto is_same = [&](const Waiting& each) { return each.index.lock() == index && each.model == model; };
  if (std::ranges::none_of(waiting_, is_same)) waiting_.push_back({index, model});
}

absl::StatusOr<bool> TextSearch::EmbedSome(CallContext& call) {
  Waiting next;
  {
    const absl::MutexLock lock(&mutex_);
    if (waiting_.empty()) return false;
    next = waiting_.front();
  }
  if (const std::shared_ptr<TextIndex> index = next.index.lock()) {
    const Embedder& model = next.model != nullptr ? *next.model : embedder_->For(index->sample());
    RETURN_IF_ERROR(Fill(call, model, kOnTheSpot, /*all_or_none=*/false, *index));
    if (index->unembedded(model.identity()) > 0) return true;
  }
  const absl::MutexLock lock(&mutex_);
  waiting_.pop_front();
  return true;
}

int64_t TextSearch::Backlog() {
  std::deque<Waiting> all;
  {
    const absl::MutexLock lock(&mutex_);
    all = waiting_;
  }
  int64_t backlog = 0;
  for (const Waiting& each : all) {
    if (const std::shared_ptr<TextIndex> index = each.index.lock())
      backlog += index->unembedded((each.model != nullptr ? *each.model : embedder_->For(index->sample())).identity());
  }
  return backlog;
}

}  // namespace contextd
