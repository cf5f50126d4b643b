#include "memory/background/worker.h"

#include "absl/time/clock.h"
#include "memory/store/tables/sessions.h"

namespace contextd {
namespace {

constexpr int64_t kBatch = 32;
// This many replicas can embed at once.
constexpr int64_t kLanes = 4;
constexpr absl::Duration kBetweenAnnouncements = absl::Seconds(2);
constexpr absl::Duration kEmbedderLease = absl::Seconds(10);
constexpr absl::Duration kLongestPause = absl::Seconds(30);

}  // namespace

Worker::Worker(Store& store, const Embedder* embedder, LongTerm& long_term, TextSearch& texts, int64_t pgvector_from)
    : store_(store),
      embedder_(embedder),
      long_term_(long_term),
      texts_(texts),
      mirrors_(store, embedder, pgvector_from),
      embedding_([this] { return Background::ResultOf(EmbedInTurn()); }),
      linking_([this] { return Background::ResultOf(long_term_.Maintain(CallContext::InBackground())); }),
      announcing_([this] { return Background::ResultOf(Announce()); }),
      mirroring_([this] {
        return Background::ResultOf(embedder_ == nullptr || Leader() == embedder_->identity() ? mirrors_.Advance()
                                                                                              : false);
      }) {}

std::string Worker::Leader() {
  const absl::MutexLock lock(&mutex_);
  return store_.shared() ? leader_ : embedder_->identity();
}

absl::StatusOr<int64_t> Worker::Backlog(const CallContext& call) {
  ASSIGN_OR_RETURN(const int64_t unpaged, store_.Fetch(call, CountUnpagedSessions));
  if (embedder_ == nullptr) return unpaged;
  const std::string leader = Leader();
  ASSIGN_OR_RETURN(const int64_t backlog, store_.Fetch(call, [&](Transaction& txn) {
    return CountUnembedded(txn, leader.empty() ? embedder_->identity() : leader);
  }));
  return unpaged + backlog + texts_.Backlog();
}

void Worker::Embed(const std::shared_ptr<TextIndex>& index) {
  texts_.Enqueue(index);
  Wake();
}

absl::StatusOr<bool> Worker::Announce() {
  const absl::Time now = absl::Now();
  if (embedder_ == nullptr || !store_.shared() || !embedder_->is_prepared() || now < announced_ + kBetweenAnnouncements)
    return false;
  const Announcement announcement{embedder_->identity(), now, kEmbedderLease, announced_ == absl::InfinitePast()};
  ASSIGN_OR_RETURN(std::string leader, store_.Change(CallContext::InBackground(), [&](Transaction& txn) {
    return AnnounceEmbedder(txn, announcement);
  }));
  announced_ = now;
  const absl::MutexLock lock(&mutex_);
  leader_ = std::move(leader);
  return false;
}

absl::StatusOr<bool> Worker::EmbedInTurn() {
  if (embedder_ == nullptr || absl::Now() < next_embedding_) return false;
  const absl::StatusOr<bool> result = [&]() -> absl::StatusOr<bool> {
    RETURN_IF_ERROR(embedder_->Prepare(call_));
    ASSIGN_OR_RETURN(const bool memories, EmbedSome());
    ASSIGN_OR_RETURN(const bool agents, texts_.EmbedSome(call_));
    return memories || agents;
  }();
  pause_ = result.ok() ? absl::ZeroDuration() : std::clamp(2 * pause_, absl::Seconds(1), kLongestPause);
  next_embedding_ = result.ok() ? absl::InfinitePast() : absl::Now() + pause_;
  return result;
}

absl::StatusOr<bool> Worker::EmbedSome() {
  if (!store_.shared()) return EmbedLane({});
  if (Leader() != embedder_->identity()) return false;
  ASSIGN_OR_RETURN(const std::vector<Unembedded> any, store_.Fetch(call_, [&](Transaction& txn) {
    return ReadUnembedded(txn, embedder_->identity(), {}, 1);
  }));
  bool worked = false;
  for (int64_t tried = 0; !any.empty() && !worked && tried < kLanes; ++tried) {
    lane_ = (lane_ + 1) % kLanes;
    RETURN_IF_ERROR(store_.Claim(call_, absl::StrCat("embed ", lane_), [&]() -> absl::Status {
      ASSIGN_OR_RETURN(worked, EmbedLane({lane_, kLanes}));
      return absl::OkStatus();
    }));
  }
  return worked;
}

absl::StatusOr<bool> Worker::EmbedLane(Lane lane) {
  ASSIGN_OR_RETURN(const std::vector<Unembedded> batch, store_.Fetch(call_, [&](Transaction& txn) {
    // What has no vector at all comes before what has another model's.
    absl::StatusOr<std::vector<Unembedded>> fresh = ReadNewMemories(txn, rota_, lane, kBatch);
    return fresh.ok() && fresh->empty() ? ReadUnembedded(txn, embedder_->identity(), lane, kBatch) : fresh;
  }));
  if (batch.empty()) return false;
  // A blank is not embedded. A question in any language is to find a chunk.
  std::vector<std::string> texts(batch.size());
  std::vector<std::string> chunks(batch.size());
  std::vector<Vector> vectors(batch.size());
  for (size_t i = 0; i < batch.size(); ++i) {
    std::string text = SearchText(batch[i].memory);
    if (const auto known = long_term_.LatelyEmbedded(batch[i].key, text)) {
      vectors[i] = *known;
    } else {
      (batch[i].memory.kind() == storage::MEMORY_KIND_CHUNK ? chunks : texts)[i] = std::move(text);
    }
  }
  for (const std::vector<std::string>* group : {&texts, &chunks}) {
    if (std::ranges::all_of(*group, &std::string::empty)) continue;
    const Embedder& model = group == &chunks ? embedder_->ForAll() : *embedder_;
    absl::StatusOr<std::vector<Vector>> made;
    courtesy_.Run([&] { made = model.EmbedAll(call_, *group); });
    RETURN_IF_ERROR(made.status());
    for (size_t i = 0; i < batch.size(); ++i) vectors[i] += (*made)[i];
  }
  RETURN_IF_ERROR(store_.Write(call_, [&](Transaction& txn) {
    for (size_t i = 0; i < batch.size(); ++i)
      RETURN_IF_ERROR(WriteVector(txn, batch[i], embedder_->identity(), vectors[i]));
    return absl::OkStatus();
  }));
  return true;
}

}  // namespace contextd
