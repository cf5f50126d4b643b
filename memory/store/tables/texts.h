#pragma once

#include "contextd/storage/log.pb.h"
#include "memory/keys.h"
#include "memory/store/store.h"

// A system prompt or a list of tools is stored once for each user, and goes with its last use.
namespace contextd {

// A shorter text is cheaper to repeat.
inline constexpr size_t kShortestSharedText = 1024;

// What a session uses a text for. These are stored.
enum class TextUse : uint8_t { kPreamble = 1, kCalls = 2 };

// Stores it under its Fingerprint, unless it is there. False in the rare case that another text has that one.
absl::StatusOr<bool> UseText(Transaction& txn, const SessionKey& key, TextUse use, const storage::SharedText& text);

// DATA_LOSS if there is none.
absl::StatusOr<storage::SharedText> ReadText(Transaction& txn, const UserKey& key, uint64_t digest);

// Makes `other` use the texts that the session's calls do.
absl::Status CopyUsesOfCalls(Transaction& txn, const SessionKey& key, const std::string& other);

// Ends the session's uses of that kind, but for that of `kept`.
absl::Status ReleaseTexts(Transaction& txn, const SessionKey& key, TextUse use, uint64_t kept = 0);

}  // namespace contextd
