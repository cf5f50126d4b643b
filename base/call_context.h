#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "base/trace.h"

namespace contextd {

// What belongs to one call: whose it is, how long it may take, and what went wrong without failing it. It is passed
// to everything that waits or loops for long. One thread uses it at a time.
class CallContext {
 public:
  // For a call that someone is waiting for. Model servers are tried once and briefly on its behalf.
  explicit CallContext(std::string tenant = "", absl::Time deadline = absl::InfiniteFuture(),
                       std::function<bool()> cancelled = nullptr);

  // The same for a probe that belongs to no tenant.
  static CallContext WithTimeout(absl::Duration timeout) { return CallContext("", absl::Now() + timeout); }

  // For work that nobody is waiting for. It has no deadline, and model servers are given time and tried again.
  static CallContext InBackground();

  // An error once the call has run out of time or been cancelled. It is cheap enough for a loop.
  absl::Status Check() const;

  // RESOURCE_EXHAUSTED unless the tenant may store so many more bytes.
  absl::Status Charge(size_t bytes) const { return quota && bytes > 0 ? quota(bytes) : absl::OkStatus(); }
  // Takes `mutex` once `condition` holds, unless the call ends first.
  absl::Status LockWhen(absl::Mutex& mutex, const absl::Condition& condition) const ABSL_NO_THREAD_SAFETY_ANALYSIS;

  const std::string& tenant() const { return tenant_; }
  absl::Time deadline() const { return deadline_; }
  bool cancelled() const { return cancelled_ && cancelled_(); }
  bool in_background() const { return in_background_; }

  // Tells the call's trace, if it has one, how long the rest of a block takes.
  class Step {
   public:
    Step(const CallContext& call, const char* name)
        : call_(call), name_(name), start_(call.trace != nullptr ? absl::Now() : absl::Time()) {}
    ~Step() {
      if (call_.trace != nullptr) call_.trace->EndStep(name_, start_);
    }

   private:
    const CallContext& call_;
    const char* name_;
    absl::Time start_;
  };

  // Gives the call's trace an attribute. It must hold nothing that a user wrote.
  void Note(const char* name, Trace::Value value) const {
    if (trace != nullptr) trace->Note(name, value);
  }

  std::function<absl::Status(size_t bytes)> quota;
  // Null unless the call is traced.
  Trace* trace = nullptr;
  // Those that the caller's key is in. See Audiences.
  std::vector<std::string> audiences;
  // A backend is trusted to name more. A key that a person holds is not.
  bool may_name_audiences = true;
  // The key may read any document whole, so nothing is gained by hiding a passage.
  bool reads_all_knowledge = true;
  std::vector<std::string> missing_collections;
  // A search did without an index that was still loading.
  bool missed_index = false;
  // Why the call did without a model server, by the server's name. The reply passes these on.
  std::map<std::string, std::string> warnings;
  // How long the call has waited for each model server.
  std::map<std::string, absl::Duration> waited;
  // The texts that the call has embedded, after their model's identity. Routing, rules, knowledge and memory all embed
  // the same message.
  absl::flat_hash_map<std::string, std::string> vectors;

 private:
  std::string tenant_;
  absl::Time deadline_;
  std::function<bool()> cancelled_;
  bool in_background_ = false;
  mutable absl::Time last_polled_ = absl::Now();
};

}  // namespace contextd
