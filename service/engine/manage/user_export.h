#pragma once

#include "contextd/v1/memory.pb.h"
#include "memory/keys.h"
#include "memory/store/store.h"

namespace contextd {

// One page of what is held of a user, as Markdown: their memories, and then each session.
absl::StatusOr<v1::ExportUserResponse> ExportUser(Transaction& txn, const UserKey& key, absl::string_view page_token);

}  // namespace contextd
