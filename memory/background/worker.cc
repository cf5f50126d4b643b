#include "memory/background/worker.h"

#include "absl/time/clock.h"
#include "memory/store/tables/answers.h"
#include "memory/store/tables/memories.h"

namespace contextd {
namespace {

constexpr int64_t kBatch = 32;
// This many replicas can embed at once.
constexpr int64_t kLanes = 4;
// A purge rewrites the whole store, so erasures wait this long to share one.
constexpr absl::Duration kPurgeInterval = absl::Seconds(30);
// An index goes when it has not been searched for between one and two of these.
constexpr absl::Duration kEvictionInterval = absl::Minutes(10);
constexpr absl::Duration kLongestPause = absl::Seconds(30);

}  // namespace

Worker::Worker(Store& store, const Embedder* embedder, LongTerm& long_term, TextSearch& texts, Purger& purger,
               std::function<absl::Time()> clock)
    : store_(store),
      embedder_(embedder),
      long_term_(long_term),
      texts_(texts),
      purger_(purger),
      clock_(std::move(clock)),
      thread_([this] { return Step(); }, Background::Priority::kGivesWay) {}

absl::StatusOr<int64_t> Worker::Backlog(const CallContext& call) {
  if (embedder_ == nullptr) return 0;
  ASSIGN_OR_RETURN(const int64_t backlog,
                   store_.Fetch(call, [&](Transaction& txn) { return CountUnembedded(txn, embedder_->identity()); }));
  return backlog + texts_.Backlog();
}

void Worker::Embed(const std::shared_ptr<TextIndex>& index) {
  texts_.Enqueue(index);
  Wake();
}

// One kind of work that keeps failing must not stop the others.
Background::Result Worker::Step() {
  Background::Result result = Background::Result::kIdle;
  for (const absl::StatusOr<bool>& worked : {Tidy(), DeleteExpired(), EmbedInTurn(), long_term_.Maintain(call_)})
    result = std::max(result, Background::ResultOf(worked));
  return result;
}

absl::StatusOr<bool> Worker::Tidy() {
  const absl::Time now = clock_();
  if (now >= next_eviction_) {
    next_eviction_ = now + kEvictionInterval;
    long_term_.EvictIdle();
  }
  if (now >= next_purge_) {
    next_purge_ = now + kPurgeInterval;
    RETURN_IF_ERROR(store_.Claim(call_, "tidy", [&]() -> absl::Status {
      RETURN_IF_ERROR(purger_.Purge(call_));
      ASSIGN_OR_RETURN(const bool expired,
                       store_.Fetch(call_, [&](Transaction& txn) { return HasExpiredAnswers(txn, now); }));
      return expired ? store_.Write(call_, [&](Transaction& txn) { return DeleteExpiredAnswers(txn, now); })
                     : absl::OkStatus();
    }));
  }
  return false;
}

absl::StatusOr<bool> Worker::DeleteExpired() {
  const absl::Time now = clock_();
  ASSIGN_OR_RETURN(auto expired, store_.Fetch(call_, [&](Transaction& txn) { return ReadExpired(txn, now, kBatch); }));
  if (expired.empty()) return false;
  std::ranges::sort(expired, {}, [](const auto& each) { return std::tie(each.first.tenant, each.first.user); });
  return store_.Change(call_, [&](Transaction& txn) -> absl::StatusOr<bool> {
    for (const auto& [key, id] : expired) {
      RETURN_IF_ERROR(ContinueUserWrite(txn, key).status());
      // Its user may have been erased meanwhile, and the id given to another.
      ASSIGN_OR_RETURN(const std::optional<storage::Memory> memory, ReadMemory(txn, key, id));
      if (memory && HasExpired(*memory, now)) RETURN_IF_ERROR(DeleteMemory(txn, key, id));
    }
    return true;
  });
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
    return ReadUnembedded(txn, embedder_->identity(), lane, kBatch);
  }));
  if (batch.empty()) return false;
  std::vector<std::string> texts(batch.size());
  std::ranges::transform(batch, texts.begin(), [](const Unembedded& item) { return SearchText(item.memory); });
  ASSIGN_OR_RETURN(const std::vector<Vector> vectors, embedder_->EmbedAll(call_, texts));
  RETURN_IF_ERROR(store_.Write(call_, [&](Transaction& txn) {
    for (size_t i = 0; i < batch.size(); ++i)
      RETURN_IF_ERROR(WriteVector(txn, batch[i], embedder_->identity(), vectors[i]));
    return absl::OkStatus();
  }));
  return true;
}

}  // namespace contextd
