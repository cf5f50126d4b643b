#include "service/cli/logs/transcript.h"

#include "absl/container/flat_hash_map.h"
#include "base/status.h"
#include "service/formats/format.h"
#include "service/formats/usage.h"

namespace contextd {

absl::Status Transcript::Add(const Json& json, v1::Format spelling, std::optional<absl::Time> time) {
  ASSIGN_OR_RETURN(Delivery delivery, ReadMessages(json, spelling));
  for (Received& received : delivery.messages) {
    v1::Message& message = messages.emplace_back(std::move(received.message));
    if (time) message.mutable_time()->set_seconds(absl::ToUnixSeconds(*time));
  }
  return absl::OkStatus();
}

void Transcript::AddBill(const Json& usage) {
  const absl::StatusOr<v1::Usage> bill = ReadUsageObject(usage);
  if (bill.ok() && bill->input_tokens() > 0) bills.push_back(*bill);
}

void Transcript::DropOrphanResults() {
  absl::flat_hash_map<std::string, int> open;
  std::vector<v1::Message> kept;
  for (v1::Message& message : messages) {
    for (const v1::ToolCall& call : message.tool_calls()) ++open[call.id()];
    if (message.role() == v1::ROLE_TOOL) {
      if (open[message.tool_call_id()] == 0) continue;
      --open[message.tool_call_id()];
    }
    kept.push_back(std::move(message));
  }
  messages = std::move(kept);
}

std::optional<absl::Time> TimeOf(const Json& value) {
  constexpr double kLatest = 1e11;
  if (const std::optional<double> seconds = value.AsDouble(); seconds && *seconds > 0 && *seconds < kLatest)
    return absl::FromUnixSeconds(static_cast<int64_t>(*seconds));
  absl::Time time;
  return absl::ParseTime(absl::RFC3339_full, value.text, &time, nullptr) ? std::optional(time) : std::nullopt;
}

}  // namespace contextd
