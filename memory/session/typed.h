#pragma once

#include "absl/strings/string_view.h"
#include "contextd/v1/message.pb.h"

// Not every message in the user role is a person's. Harnesses send reminders, notices and command output in it.

namespace contextd {

// The messages on either side of one. Either may be null.
struct Neighbours {
  const v1::Message* before = nullptr;
  const v1::Message* after = nullptr;
};

// The part of `text`, which is the user message's, that a person typed. It is empty if a harness wrote it all.
absl::string_view TypedPart(absl::string_view text, const v1::Message& message, Neighbours neighbours);

}  // namespace contextd
