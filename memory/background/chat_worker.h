#pragma once

#include "memory/background/background.h"
#include "memory/store/tables/jobs.h"
#include "retrieval/models/chat.h"

namespace contextd {

// The thread that does the store's jobs with the chat server, one at a time. A result is kept only if its job still
// stands as it was read, so nothing that was rewound, redacted or erased meanwhile comes back.
class ChatWorker {
 public:
  // The arguments must outlive it. Stop the model's server first, or the destructor waits for it.
  ChatWorker(Store& store, const ChatModel& chat, std::function<absl::Time()> clock);

  // Says that there may be work. Without it, the worker looks once a second.
  void Wake() { thread_.Wake(); }
  absl::StatusOr<int64_t> Backlog(const CallContext& call) { return store_.Fetch(call, CountUnfinishedJobs); }

 private:
  // Returns whether there was a job.
  absl::StatusOr<bool> DoOne();
  absl::Status Draft(Job& job);
  absl::Status FindFacts(Job& job);
  // Stores the job as it is, with `also`. ABORTED if it no longer stands.
  absl::Status Save(const Job& job, Store::Work also);
  absl::Status Save(const Job& job);

  Store& store_;
  const ChatModel& chat_;
  const std::function<absl::Time()> clock_;
  CallContext call_ = CallContext::InBackground();
  Rota rota_;
  Background thread_;
};

}  // namespace contextd
