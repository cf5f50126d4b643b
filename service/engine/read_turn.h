#pragma once

#include <memory>

#include "absl/time/time.h"
#include "base/json.h"
#include "contextd/v1/session.pb.h"
#include "memory/session/turn.h"
#include "service/formats/format.h"

namespace contextd {

// Checks all that can be checked without the session. An error names the field and the message's index.
absl::StatusOr<Turn> ReadTurn(const v1::Turn& given, absl::Time now);

// The same for a proxy's request or reply, which is taken to be valid. `delivery` is what ReadAnyMessages gave.
// The turn takes its messages, and borrows what it does.
absl::StatusOr<Turn> TurnOf(const std::shared_ptr<Delivery>& delivery, absl::Time now);

// Marks the last assistant message. False if there is none.
bool MarkInterrupted(Turn& turn);

absl::StatusOr<std::optional<v1::Usage>> ReadUsage(const v1::AppendTurnRequest& request);

}  // namespace contextd
