#include "retrieval/models/chat.h"

#include <algorithm>

#include "absl/strings/numbers.h"
#include "base/status.h"
#include "base/yaml.h"

namespace contextd {
namespace {

constexpr absl::string_view kTasks =
#include "retrieval/models/chat_tasks.yaml.inc"
    ;

// Room enough for a model that thinks first.
constexpr int kMostOutput = 4096;
constexpr int kTemplateTokens = 48;
// A caller waits while these are read.
constexpr int kMostTokensOffered = 3000;

// From the strictest: a schema, any JSON object, or the instruction alone.
constexpr int kWays = 3;
constexpr const char* kNewerField = "max_completion_tokens";

Json Said(absl::string_view role, absl::string_view text) {
  return Json::Object().Add("role", Json::String(role)).Add("content", Json::String(text));
}

Json ResponseFormat(const ChatTask& task, int way) {
  Json format = Json::Object().Add("type", Json::String(way == 0 ? "json_schema" : "json_object"));
  if (way > 0) return format;
  return format.Add(
      "json_schema",
      Json::Object().Add("name", Json::String(task.name)).Add("schema", task.schema).Add("strict", Json::Bool(true)));
}

absl::StatusOr<Json> ObjectIn(const Json& choice) {
  if (choice["finish_reason"].text == "length") return Invalid("it was cut off");
  const Json& content = choice["message"]["content"];
  std::string text = content.text;
  for (const Json& part : content.items) text += part["text"].text;
  return ObjectInReply(text);
}

}  // namespace

const ChatTask& ChatTask::Named(absl::string_view name) {
  static const auto* const kAll = [] {
    auto* all = new std::vector<ChatTask>;
    const Json tasks = ParseYaml(kTasks).value();
    for (const Json& task : tasks.items) all->push_back({task.key, task["instruction"].text, task["schema"]});
    return all;
  }();
  return *std::ranges::find(*kAll, name, &ChatTask::name);
}

int ChatModel::output_tokens() const { return std::min(facts_.window / 4, kMostOutput); }

int ChatModel::Room(const ChatTask& task) const {
  return facts_.window - output_tokens() - kTemplateTokens - counter().Count(task.instruction);
}

absl::Status ChatModel::Ask(CallContext& call, const ChatTask& task, const Json& input,
                            ModelServer::Reader read) const {
  Json messages = Json::Array();
  messages.items = {Said("system", task.instruction), Said("user", input.Dump())};
  // The models that want the newer field for the limit refuse a temperature.
  std::string limit = wants_newer_field_ ? kNewerField : facts_.output_field;
  bool temperature = !refuses_temperature_ && limit == "max_tokens";
  for (int way = way_;;) {
    Json body = Json::Object().Add("messages", messages).Add(limit, Json::Number(output_tokens()));
    if (temperature) body.Add("temperature", Json::Number(0));
    if (way + 1 < kWays) body.Add("response_format", ResponseFormat(task, way));
    absl::Status status = server_.Post(call, std::move(body), [&](const Json& reply) -> absl::Status {
      if (reply["choices"].items.empty()) return Invalid("it has no choices");
      ASSIGN_OR_RETURN(const Json object, ObjectIn(reply["choices"].items[0]));
      return read(object);
    });
    if (status.ok()) {
      way_ = way;
      refuses_temperature_ = !temperature;
      wants_newer_field_ = limit == kNewerField;
    }
    if (!absl::IsInvalidArgument(status)) return status;
    if (limit != kNewerField && ModelServer::Blames(status, kNewerField)) {
      limit = kNewerField;
      temperature = false;
    } else if (temperature && ModelServer::Blames(status, "temperature")) {
      temperature = false;
    } else if (++way == kWays) {
      return status;
    }
  }
}

std::optional<std::vector<size_t>> ChatModel::Pick(CallContext& call, const ChatTask& task, absl::string_view request,
                                                   const std::vector<std::string>& options) const {
  int room = std::min(Room(task), kMostTokensOffered);
  Json input = Json::Object().Add("request", Json::String(counter().Head(request, room / 4)));
  room -= counter().Count(input.Dump());
  Json numbered = Json::Object();
  for (const std::string& option : options) {
    room -= counter().Count(Quoted(option)) + 4;
    if (room < 0) break;
    numbered.Add(absl::StrCat(numbered.items.size() + 1), Json::String(option));
  }
  const size_t offered = numbered.items.size();
  if (offered == 0) return std::nullopt;
  std::vector<size_t> picked;
  const absl::Status status = Ask(call, task, input.Add("options", std::move(numbered)), [&](const Json& reply) {
    if (!reply["picks"].is_array()) return Invalid("picks: must be an array");
    for (const Json& pick : reply["picks"].items) {
      size_t number = 0;
      if (!absl::SimpleAtoi(pick.text, &number) || number < 1 || number > offered)
        return Invalid("picks: one is not the number of an option");
      if (std::ranges::count(picked, number - 1) == 0) picked.push_back(number - 1);
    }
    return absl::OkStatus();
  });
  if (!status.ok()) return std::nullopt;
  return picked;
}

}  // namespace contextd
