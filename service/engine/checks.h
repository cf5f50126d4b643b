#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "contextd/v1/assemble.pb.h"
#include "contextd/v1/memory.pb.h"
#include "memory/keys.h"

// The API's limits, and the checks that several calls share.
namespace contextd {

inline constexpr size_t kLongestId = 256;
inline constexpr size_t kMostMessagesPerTurn = 20'000;
inline constexpr int kMostDocuments = 1'000;
// For a title, a URL, a query, or all of a metadata map.
inline constexpr size_t kLongestLabel = 4 << 10;
// Below the 4 MB that a gRPC client accepts by default.
inline constexpr size_t kPageBytes = 3 << 20;

// 1 to kLongestId bytes, with no control characters.
absl::Status CheckId(absl::string_view id, absl::string_view field);
// The same, or empty.
absl::Status CheckOptionalId(absl::string_view id, absl::string_view field);

template <typename Request>
absl::StatusOr<SessionKey> SessionKeyOf(const std::string& tenant, const Request& request) {
  if (absl::Status status = CheckId(request.user_id(), "user_id"); !status.ok()) return status;
  if (absl::Status status = CheckId(request.session_id(), "session_id"); !status.ok()) return status;
  return SessionKey{{tenant, request.user_id()}, request.session_id()};
}

absl::Status CheckSize(size_t bytes, size_t most, absl::string_view field);
absl::Status CheckMetadata(const google::protobuf::Map<std::string, std::string>& metadata, absl::string_view field);
absl::Status CheckTime(const google::protobuf::Timestamp& time, absl::string_view field);

// It may be empty.
absl::Status CheckZone(const std::string& name, absl::string_view field);

// The model and format that a request is to be written for.
absl::Status CheckTarget(const std::string& model, v1::Format format);

// Its subject or its words.
absl::Status CheckForgetting(const v1::ForgetSubjectRequest& request);

// The fields that only AssembleContext has.
absl::Status CheckAssembleRequest(const v1::AssembleContextRequest& request);

// A request's `days`, with its default.
absl::StatusOr<int> ReadDays(int days);

struct Page {
  int size = 0;
  // The key of the last item of the page before; all empty for the first page.
  std::vector<std::string> after;
};

absl::StatusOr<Page> ReadPage(int page_size, absl::string_view page_token, size_t key_parts);
std::string PageToken(const std::vector<std::string>& after);

}  // namespace contextd
