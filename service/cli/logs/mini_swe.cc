#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "service/cli/logs/agent_logs.h"

namespace contextd {

bool IsMiniSweTrajectory(const Json& json) {
  return json["messages"].is_array() && (absl::StartsWith(json["trajectory_format"].text, "mini-swe-agent") ||
                                         json["info"]["model_stats"].is_object());
}

absl::StatusOr<Transcript> ReadMiniSwe(const Json& json) {
  Transcript transcript{.model = json["info"]["config"]["model"]["model_name"].text};
  size_t index = 0;
  for (const Json& message : json["messages"].items) {
    const std::string place = absl::StrCat("messages[", index++, "]");
    if (message["role"].text == "exit") continue;
    // With a model on OpenAI's Responses API, it saves whole responses and that format's items.
    const bool is_response = message["output"].is_array();
    if (is_response || !message["type"].is_null()) transcript.format = v1::FORMAT_OPENAI_RESPONSES;
    const Json& extra = message["extra"];
    const Json& time = extra["timestamp"].is_null() ? message["timestamp"] : extra["timestamp"];
    RETURN_IF_ERROR(Within(place, transcript.Add(message, transcript.format, TimeOf(time))));
    const Json& response = is_response ? message : extra["response"];
    transcript.AddBill(response["usage"]);
    if (transcript.model.empty()) transcript.model = response["model"].text;
  }
  return transcript;
}

}  // namespace contextd
