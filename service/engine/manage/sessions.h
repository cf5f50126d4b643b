#pragma once

#include <string>

#include "contextd/v1/session.pb.h"
#include "memory/session/stored/short_term.h"
#include "service/engine/observer.h"
#include "service/engine/proxy/openings.h"

namespace contextd {

v1::SessionInfo InfoOf(const SessionRow& row);

// The calls that look at sessions or remove from them. Thread-safe.
class Sessions {
 public:
  Sessions(Store& store, ShortTerm& short_term, Openings& openings, TokenCounter counter, Observer observer)
      : store_(store),
        short_term_(short_term),
        openings_(openings),
        counter_(counter),
        observer_(std::move(observer)) {}

  absl::StatusOr<v1::GetSessionResponse> Get(CallContext& call, const v1::GetSessionRequest& request);
  absl::StatusOr<v1::ListSessionsResponse> List(CallContext& call, const v1::ListSessionsRequest& request);
  absl::StatusOr<v1::ListUsersResponse> ListUsers(CallContext& call, const v1::ListUsersRequest& request);
  absl::StatusOr<v1::ListMessagesResponse> ListMessages(CallContext& call, const v1::ListMessagesRequest& request);
  absl::StatusOr<v1::GetOriginalResponse> GetOriginal(CallContext& call, const v1::GetOriginalRequest& request);
  absl::StatusOr<v1::RedactMessageResponse> Redact(CallContext& call, const v1::RedactMessageRequest& request);
  absl::StatusOr<v1::DeleteSessionResponse> Delete(CallContext& call, const v1::DeleteSessionRequest& request);

 private:
  Store& store_;
  ShortTerm& short_term_;
  Openings& openings_;
  const TokenCounter counter_;
  const Observer observer_;
};

}  // namespace contextd
