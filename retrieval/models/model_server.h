#pragma once

#include <map>

#include "absl/synchronization/notification.h"
#include "base/call_context.h"
#include "base/http.h"
#include "base/json.h"
#include "retrieval/models/server_options.h"

namespace contextd {

// A model behind HTTP. For a call that someone waits for, it is tried once and briefly, is left alone for a while after
// it fails, and has its failure noted in the call's warnings. In the background it is given time, and is tried again.
// Thread-safe.
class ModelServer {
 public:
  // Says what is wrong with a reply, if anything.
  using Reader = absl::FunctionRef<absl::Status(const Json&)>;

  struct Tally {
    // By result.
    std::map<std::string, int64_t> requests = {{"ok", 0},      {"timeout", 0}, {"unavailable", 0},
                                               {"refused", 0}, {"invalid", 0}, {"skipped", 0}};
    absl::Duration time;
  };

  // `name` starts its flags. Null if `options` have no URL.
  static absl::StatusOr<std::unique_ptr<ModelServer>> Create(std::string name, absl::string_view path,
                                                             ModelServerOptions options);

  // `body` is given the model's name. The error is INVALID_ARGUMENT or INTERNAL where the body may be to blame, and
  // DATA_LOSS if `read` refused the reply.
  absl::Status Post(CallContext& call, Json body, Reader read) const;

  // Whether a refusal from Post names "temperature" or "max_completion_tokens".
  static bool Blames(const absl::Status& refusal, absl::string_view parameter) {
    return refusal.GetPayload(parameter).has_value();
  }

  // Ends every wait within a second, and fails all requests from then on.
  void Stop() { stopped_.Notify(); }

  const std::string& name() const { return name_; }
  const std::string& model() const { return options_.model; }
  Tally tally() const;

 private:
  absl::StatusOr<std::string> Key() const;
  absl::Status PostInCall(CallContext& call, const std::string& body, Reader read) const;
  absl::Status Try(const CallContext& call, const std::string& body, absl::Duration timeout, Reader read,
                   absl::Duration& retry_after) const;
  absl::Status Exchange(const CallContext& call, const std::string& body, absl::Duration timeout, Reader read,
                        absl::Duration& retry_after) const;

  std::string name_;
  ModelServerOptions options_;
  std::unique_ptr<HttpClient> http_;
  absl::Notification stopped_;
  mutable absl::Mutex mutex_;
  mutable Tally tally_ ABSL_GUARDED_BY(mutex_);
  // While it is failing: why, and when a call may next try it.
  mutable absl::Status failure_ ABSL_GUARDED_BY(mutex_);
  mutable absl::Time next_try_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace contextd
