#include "service/engine/read_turn.h"

#include <google/protobuf/util/time_util.h>

#include "base/fingerprint.h"
#include "memory/session/message.h"
#include "service/engine/checks.h"
#include "service/formats/dialects/dialect.h"
#include "service/formats/format.h"
#include "service/formats/images.h"
#include "service/formats/streams/collector.h"
#include "service/formats/usage.h"

namespace contextd {
namespace {

// Gemini's OpenAI-compatible endpoint and some routers put a whole signature in the id.
constexpr size_t kLongestGivenCallId = 16 << 10;

absl::Status CheckOpaque(const v1::OpaquePart& opaque, const std::string& field) {
  RETURN_IF_ERROR(CheckFormat(opaque.format(), field + ".format"));
  ASSIGN_OR_RETURN(const Json json, Within(field + ".json", Json::Parse(opaque.json())));
  return json.is_object() ? absl::OkStatus() : Invalid(field, ".json: must be an object");
}

absl::Status CheckPart(const v1::Part& part, v1::Role role) {
  if (part.kind_case() == v1::Part::KIND_NOT_SET) return Invalid("is empty");
  if ((part.has_reasoning() || part.opaque().reasoning()) && role != v1::ROLE_ASSISTANT)
    return Invalid("only an assistant message has reasoning");
  if (part.has_extra()) RETURN_IF_ERROR(CheckOpaque(part.extra(), "extra"));
  if (!part.has_image() && !part.has_opaque()) return absl::OkStatus();
  const bool providers_own = part.opaque().format() != v1::FORMAT_UNSPECIFIED;
  if (role != v1::ROLE_USER && role != v1::ROLE_TOOL && !providers_own)
    return Invalid("only a user message or a result has images or files");
  if (part.has_image()) return part.image().url().empty() ? Invalid("an image needs a url") : absl::OkStatus();
  return CheckOpaque(part.opaque(), "opaque");
}

// An error starts with the path inside the message. `parts` is what the caller's spelling calls them.
absl::Status CheckMessage(const v1::Message& message, absl::string_view parts) {
  const v1::Role role = message.role();
  if (role == v1::ROLE_UNSPECIFIED || !v1::Role_IsValid(role)) return Invalid(".role: is required");
  RETURN_IF_ERROR(CheckOptionalId(message.name(), ".name"));
  RETURN_IF_ERROR(CheckTime(message.time(), ".time"));
  if (role != v1::ROLE_TOOL && !message.tool_call_id().empty()) return Invalid(".tool_call_id: only a result has one");
  if (message.tool_call_id().size() > kLongestGivenCallId) return Invalid(".tool_call_id: is longer than 16 KB");
  if (role != v1::ROLE_ASSISTANT && !message.tool_calls().empty())
    return Invalid(".tool_calls: only an assistant makes calls");
  if (!v1::Author_IsValid(message.author()) || (role != v1::ROLE_USER && message.author() != v1::AUTHOR_UNSPECIFIED))
    return Invalid(".author: only a user message has one, which is a person or a harness");
  if (role != v1::ROLE_ASSISTANT && message.interrupted())
    return Invalid(".interrupted: only a reply can be interrupted");
  if (role != v1::ROLE_ASSISTANT && message.unfinished()) return Invalid(".unfinished: only a reply can be unfinished");
  if (message.has_extra()) RETURN_IF_ERROR(CheckOpaque(message.extra(), ".extra"));
  for (int i = 0; i < message.parts_size(); ++i) {
    if (const absl::Status status = CheckPart(message.parts(i), role); !status.ok()) {
      return Within(absl::StrCat(".", parts, "[", i, "]"), status);
    }
  }
  for (int i = 0; i < message.tool_calls_size(); ++i) {
    RETURN_IF_ERROR(CheckId(message.tool_calls(i).name(), absl::StrCat(".tool_calls[", i, "].name")));
    if (message.tool_calls(i).id().size() > kLongestGivenCallId)
      return Invalid(".tool_calls[", i, "].id: is longer than 16 KB");
    if (message.tool_calls(i).has_extra() || !message.tool_calls(i).type().empty())
      RETURN_IF_ERROR(CheckOpaque(message.tool_calls(i).extra(), absl::StrCat(".tool_calls[", i, "].extra")));
  }
  return absl::OkStatus();
}

void Add(v1::Message&& message, Turn& turn) {
  message.clear_sequence();
  message.clear_redacted();
  for (v1::Part& part : *message.mutable_parts()) {
    if (part.has_image()) MeasureImage(*part.mutable_image());
  }
  *turn.messages.emplace_back().entry.mutable_message() = std::move(message);
}

absl::Status CheckAt(const v1::Message& message, size_t index, absl::string_view parts, const Turn& turn) {
  const absl::Status status = CheckMessage(message, parts);
  return status.ok() ? status
                     : absl::Status(status.code(), absl::StrCat(turn.field, "[", index, "]", status.message()));
}

absl::Status CheckCount(size_t messages, const Turn& turn) {
  if (messages <= kMostMessagesPerTurn) return absl::OkStatus();
  return Invalid(turn.field, ": ", Grouped(static_cast<int64_t>(messages)), " messages; the limit for one turn is ",
                 Grouped(kMostMessagesPerTurn));
}

void AddAll(const std::shared_ptr<Delivery>& delivery, Turn& turn) {
  turn.messages.reserve(delivery->messages.size());
  for (Received& received : delivery->messages) Add(std::move(received.message), turn);
  turn.cache_seconds = delivery->cache_seconds;
  // A response whose usage cannot be read is still a reply.
  if (const absl::StatusOr<v1::Usage> usage = ReadUsageObject(delivery->usage); usage.ok()) turn.usage = *usage;
  // The original is stored only where writing the message again would not give it back.
  turn.add_original = [delivery](size_t index, StoredMessage& row) {
    std::string original = delivery->Original(delivery->messages.at(index));
    const Json written = ArrayOf(WriteMessage(row.entry.message(), delivery->format));
    if (original == (written.items.size() == 1 ? written.items[0] : written).Dump()) return;
    row.original = std::move(original);
    row.entry.set_original_format(delivery->format);
  };
}

absl::Status AddJson(Json json, v1::Format format, Turn& turn) {
  RETURN_IF_ERROR(CheckCount(json.values().size(), turn));
  auto held = std::make_unique<const Json>(std::move(json));
  absl::StatusOr<Delivery> delivery = ReadMessages(*held, format);
  if (!delivery.ok()) return Invalid(turn.field, delivery.status().message());
  delivery->made.push_back(std::move(held));
  RETURN_IF_ERROR(CheckCount(delivery->messages.size(), turn));
  for (const Received& received : delivery->messages)
    RETURN_IF_ERROR(CheckAt(received.message, received.index, format == v1::FORMAT_GEMINI ? "parts" : "content", turn));
  AddAll(std::make_shared<Delivery>(*std::move(delivery)), turn);
  return absl::OkStatus();
}

absl::Status AddMessages(const v1::Turn& given, Turn& turn) {
  if (given.messages_json().empty()) {
    turn.field = "turn.messages";
    RETURN_IF_ERROR(CheckCount(given.messages_size(), turn));
    for (const v1::Message& message : given.messages()) {
      RETURN_IF_ERROR(CheckAt(message, turn.messages.size(), "parts", turn));
      Add(v1::Message(message), turn);
    }
    return absl::OkStatus();
  }
  if (!given.messages().empty()) return Invalid("turn: set messages or messages_json, not both");
  turn.field = "turn.messages_json";
  ASSIGN_OR_RETURN(Json json, Within(turn.field, Json::Parse(given.messages_json())));
  const v1::Format format = std::max(given.format(), v1::FORMAT_OPENAI_CHAT);
  if (!IsStream(json, format)) return AddJson(std::move(json), format, turn);
  Collector collector(format);
  for (const Json& chunk : json.items) collector.Add(chunk);
  const bool complete = collector.complete();
  Json response = std::move(collector).Finish();
  if (response.is_null()) return Invalid(turn.field, ": the stream holds no reply");
  RETURN_IF_ERROR(AddJson(std::move(response), format, turn));
  if (!complete) MarkInterrupted(turn);
  return absl::OkStatus();
}

absl::Status SetTimes(const v1::Turn& given, absl::Time now, Turn& turn) {
  RETURN_IF_ERROR(CheckTime(given.time(), "turn.time"));
  if (!given.message_times().empty() && given.message_times_size() != std::ssize(turn.messages)) {
    return Invalid("turn.message_times: has ", given.message_times_size(), " times for ", turn.messages.size(),
                   " messages");
  }
  const google::protobuf::Timestamp fallback =
      given.has_time() ? given.time()
                       : google::protobuf::util::TimeUtil::MicrosecondsToTimestamp(absl::ToUnixMicros(now));
  for (int i = 0; i < std::ssize(turn.messages); ++i) {
    v1::Message& message = *turn.messages[i].entry.mutable_message();
    if (!message.has_time())
      *message.mutable_time() = given.message_times().empty() ? fallback : given.message_times(i);
    if (!given.message_times().empty())
      RETURN_IF_ERROR(CheckTime(message.time(), absl::StrCat("turn.message_times[", i, "]")));
  }
  return absl::OkStatus();
}

// Leaves out times and spelling, which a retry may not repeat exactly.
int64_t TurnFingerprint(const Turn& turn) {
  std::string content = absl::StrCat(turn.whole_history, ",", turn.rewind_to.value_or(-1));
  for (const StoredMessage& row : turn.messages)
    absl::StrAppend(&content, ",", ContentFingerprint(row.entry.message()));
  return static_cast<int64_t>(Fingerprint(content) | 1);
}

}  // namespace

bool MarkInterrupted(Turn& turn) {
  const auto reply = std::find_if(turn.messages.rbegin(), turn.messages.rend(), [](const StoredMessage& row) {
    return row.entry.message().role() == v1::ROLE_ASSISTANT;
  });
  if (reply == turn.messages.rend()) return false;
  reply->entry.mutable_message()->set_interrupted(true);
  return true;
}

absl::StatusOr<Turn> TurnOf(const std::shared_ptr<Delivery>& delivery, absl::Time now) {
  Turn turn{.field = "body", .takes_any_result = true};
  RETURN_IF_ERROR(CheckCount(delivery->messages.size(), turn));
  AddAll(delivery, turn);
  RETURN_IF_ERROR(SetTimes({}, now, turn));
  return turn;
}

absl::StatusOr<Turn> ReadTurn(const v1::Turn& given, absl::Time now) {
  RETURN_IF_ERROR(CheckFormat(given.format(), "turn.format"));
  RETURN_IF_ERROR(CheckOptionalId(given.request_id(), "turn.request_id"));
  Turn turn{.request_id = given.request_id(),
            .whole_history = given.whole_history(),
            .do_not_remember = given.do_not_remember(),
            .cache_answer = given.cache_answer(),
            .time_zone = given.time_zone(),
            .scope = given.scope() + given.space(),
            .shared = !given.space().empty()};
  RETURN_IF_ERROR(CheckOptionalId(given.scope(), "turn.scope"));
  RETURN_IF_ERROR(CheckOptionalId(given.space(), "turn.space"));
  if (turn.shared && !given.scope().empty()) return Invalid("turn: set scope or space, not both");
  RETURN_IF_ERROR(CheckZone(given.time_zone(), "turn.time_zone"));
  if (!v1::Author_IsValid(given.author())) return Invalid("turn.author: ", given.author(), " is not an author");
  if (given.has_expected_sequence()) turn.expected_sequence = given.expected_sequence();
  if (given.has_rewind_to()) turn.rewind_to = given.rewind_to();
  if (given.rewind_to() < 0) return Invalid("turn.rewind_to: must not be negative");
  if (given.has_rewind_to() && given.whole_history())
    return Invalid("turn.rewind_to: whole_history rewinds by itself; set only one");
  RETURN_IF_ERROR(AddMessages(given, turn));
  if (given.whole_history() && turn.messages.empty()) {
    return Invalid("turn.whole_history: there are no messages; to empty the session, use rewind_to or DeleteSession");
  }
  RETURN_IF_ERROR(SetTimes(given, now, turn));
  for (StoredMessage& row : turn.messages) {
    v1::Message& message = *row.entry.mutable_message();
    if (message.role() == v1::ROLE_USER && message.author() == v1::AUTHOR_UNSPECIFIED)
      message.set_author(given.author());
  }
  if (given.interrupted() && !MarkInterrupted(turn))
    return Invalid("turn.interrupted: the turn holds no assistant message");
  if (!turn.request_id.empty()) turn.fingerprint = TurnFingerprint(turn);
  return turn;
}

absl::StatusOr<std::optional<v1::Usage>> ReadUsage(const v1::AppendTurnRequest& request) {
  v1::Usage usage = request.usage();
  if (!request.has_usage()) {
    if (request.usage_json().empty()) return std::nullopt;
    ASSIGN_OR_RETURN(const Json json, Within("usage_json", Json::Parse(request.usage_json())));
    if (json.is_null()) return std::nullopt;  // As a streamed reply has.
    ASSIGN_OR_RETURN(usage, Within("usage_json", ReadUsageObject(json)));
  }
  if (std::min({usage.input_tokens(), usage.cached_input_tokens(), usage.output_tokens(), usage.cache_write_tokens(),
                usage.long_cache_write_tokens()}) < 0) {
    return Invalid(request.has_usage() ? "usage" : "usage_json", ": token counts must not be negative");
  }
  return usage;
}

}  // namespace contextd
