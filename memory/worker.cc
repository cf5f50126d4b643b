#include "memory/worker.h"

#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <unistd.h>

#include "memory/store/memories.h"
#include "retrieval/text/json.h"

namespace contextd {
namespace {

constexpr int64_t kBatch = 32;
constexpr int kNiceness = 10;

}  // namespace

Worker::Worker(Store& store, const Embedder* embedder, LongTerm& long_term)
    : store_(store), embedder_(embedder), long_term_(long_term), thread_([this] { Run(); }) {}

Worker::~Worker() {
  {
    const absl::MutexLock lock(&mutex_);
    stopping_ = woken_ = true;
  }
  thread_.join();
}

void Worker::Wake() {
  const absl::MutexLock lock(&mutex_);
  woken_ = true;
}

absl::StatusOr<int64_t> Worker::Backlog() {
  if (embedder_ == nullptr) return 0;
  return store_.Fetch([&](Transaction& txn) { return CountUnembedded(txn, embedder_->identity()); });
}

void Worker::Run() {
  setpriority(PRIO_PROCESS, gettid(), kNiceness);  // Requests come first.
  while (true) {
    const absl::StatusOr<bool> worked = Step();
    if (!worked.ok()) spdlog::error(R"("event":"background_failed","error":{})", Quoted(worked.status().ToString()));
    const absl::MutexLock lock(&mutex_);
    if (!worked.value_or(false))
      mutex_.AwaitWithTimeout(absl::Condition(worked.ok() ? &woken_ : &stopping_), absl::Seconds(1));
    if (stopping_) return;
    woken_ = false;
  }
}

absl::StatusOr<bool> Worker::Step() {
  ASSIGN_OR_RETURN(const bool embedded, EmbedSome());
  ASSIGN_OR_RETURN(const bool linked, long_term_.Maintain());
  return embedded || linked;
}

absl::StatusOr<bool> Worker::EmbedSome() {
  if (embedder_ == nullptr) return false;
  ASSIGN_OR_RETURN(const std::vector<Unembedded> batch,
                   store_.Fetch([&](Transaction& txn) { return ReadUnembedded(txn, embedder_->identity(), kBatch); }));
  if (batch.empty()) return false;
  std::vector<Vector> vectors;
  for (const Unembedded& item : batch) {
    ASSIGN_OR_RETURN(vectors.emplace_back(), embedder_->Embed(SearchText(item.memory)));
  }
  RETURN_IF_ERROR(store_.Write([&](Transaction& txn) {
    for (size_t i = 0; i < batch.size(); ++i)
      RETURN_IF_ERROR(WriteVector(txn, batch[i], embedder_->identity(), vectors[i]));
    return absl::OkStatus();
  }));
  return true;
}

}  // namespace contextd
