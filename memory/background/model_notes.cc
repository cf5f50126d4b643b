#include "memory/background/model_notes.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "base/status.h"
#include "base/unicode.h"
#include "memory/session/message.h"
#include "memory/session/typed.h"
#include "memory/summary/written.h"
#include "retrieval/text/blocks.h"
#include "retrieval/text/terms.h"

namespace contextd {
namespace {

constexpr size_t kSpeechBytes = 64 << 10;
// The records that are in use stay quoted anyway.
constexpr size_t kToolBytes = 4 << 10;
constexpr size_t kLongestNote = 600;
constexpr size_t kLongestKey = 100;
constexpr size_t kMostItems = 16;
// Less room than this is not worth a request.
constexpr int kLeastRoom = 64;

// The start of `text` that takes `room` at most as a JSON string.
absl::string_view Fitting(absl::string_view text, int room, const TokenCounter& counter) {
  absl::string_view head = counter.Head(text, room);
  while (!head.empty() && !counter.Fits(Quoted(head), room)) head = Prefix(head, head.size() * 7 / 8);
  return head;
}

struct Place {
  size_t message = 0;
  size_t byte = 0;
};

// The messages from `place` on that fit `room`. Only one that is too long for any piece is split.
Json NextPiece(const std::vector<Speech>& messages, int room, const TokenCounter& counter, Place& place) {
  Json piece = Json::Array();
  while (place.message < messages.size()) {
    const Speech& speech = messages[place.message];
    const absl::string_view rest = absl::string_view(speech.text).substr(place.byte);
    room -= counter.Count(speech.speaker) + 4;
    const absl::string_view text = Fitting(rest, piece.items.empty() ? std::max(room, kLeastRoom) : room, counter);
    if (text.size() < rest.size() && !piece.items.empty()) break;
    if (!text.empty()) piece.items.push_back(Json::Object().Add(speech.speaker, Json::String(text)));
    room -= counter.Count(Quoted(text));
    place = text.size() < rest.size() ? Place{place.message, place.byte + text.size()} : Place{place.message + 1};
  }
  return piece;
}

}  // namespace

Speech Speech::Of(const storage::LogEntry& entry, CredentialFilter& credentials) {
  const v1::Message& message = entry.message();
  if (entry.has_call())
    return {"result of " + entry.call().name(), credentials.Filter(Prefix(TextOf(message), kToolBytes))};
  Speech speech{message.role() == v1::ROLE_USER     ? "user"
                : message.role() == v1::ROLE_SYSTEM ? "system"
                                                    : "assistant",
                QuotableText(message, credentials)};
  if (message.role() == v1::ROLE_USER) {
    const std::string typed(TypedPart(speech.text, message));
    speech = typed.empty() ? Speech{"harness", speech.text} : Speech{"user", typed};
  }
  if (!message.name().empty()) absl::StrAppend(&speech.speaker, " ", message.name());
  for (const v1::ToolCall& call : message.tool_calls())
    absl::StrAppend(&speech.text, "\ncalls ", call.name(), " ",
                    credentials.Filter(Prefix(call.arguments_json(), kToolBytes)));
  speech.text.resize(CharacterStart(speech.text, kSpeechBytes));
  return speech;
}

absl::StatusOr<storage::Summary> WriteSummary(CallContext& call, const ChatModel& chat, storage::Summary summary,
                                              const std::vector<Speech>& messages, int tokens,
                                              absl::FunctionRef<absl::Status()> go_on) {
  const ChatTask& task = ChatTask::Named("summary");
  const TokenCounter& counter = chat.counter();
  int room = chat.Room(task);
  for (Place place; place.message < messages.size();) {
    RETURN_IF_ERROR(go_on());
    Json input = Json::Object().Add("words", Json::Number(std::min(tokens, chat.output_tokens()) / 2));
    input.Add("notes", SummaryAsJson(summary, room / 2, counter));
    Place next = place;
    Json piece = NextPiece(messages, room - counter.Count(input.Dump()), counter, next);
    if (piece.items.empty()) break;
    input.Add("messages", std::move(piece));
    const absl::Status status = chat.Ask(call, task, input, [&](const Json& reply) -> absl::Status {
      ASSIGN_OR_RETURN(summary, ReadModelSummary(reply, input["notes"].Dump() + input["messages"].Dump()));
      return absl::OkStatus();
    });
    // Its own tokenizer may make more of the text than ours, or its window may be smaller than we were told.
    if (absl::IsInvalidArgument(status)) {
      room = std::min(room, counter.Count(input.Dump())) / 2;
      if (room >= 2 * kLeastRoom) continue;
    }
    RETURN_IF_ERROR(status);
    place = next;
  }
  return summary;
}

absl::StatusOr<std::vector<storage::Memory>> ExtractFacts(CallContext& call, const ChatModel& chat,
                                                          absl::string_view asked, absl::string_view said,
                                                          const std::vector<storage::Memory>& known) {
  const ChatTask& task = ChatTask::Named("facts");
  const TokenCounter& counter = chat.counter();
  const int room = chat.Room(task);
  Json earlier = Json::Object();
  int left = room / 4;
  for (const storage::Memory& fact : known) {
    if (!earlier[fact.key()].is_null()) continue;
    const absl::string_view text = Prefix(fact.text(), kLongestKey);
    left -= counter.Count(fact.key()) + counter.Count(Quoted(text)) + 2;
    if (left >= 0) earlier.Add(fact.key(), Json::String(text));
  }
  Json input = Json::Object().Add("known", std::move(earlier));
  input.Add("assistant", Json::String(counter.Tail(asked, std::min(room / 8, 2 * kLeastRoom))))
      .Add("user", Json::String(Fitting(said, room / 2, counter)));

  const std::vector<Term> terms = Distinct(Terms(input["user"].text));
  std::vector<storage::Memory> facts;
  RETURN_IF_ERROR(chat.Ask(call, task, input, [&](const Json& reply) {
    if (!reply["facts"].is_array()) return Invalid("facts: must be an array");
    for (const Json& item : absl::MakeConstSpan(reply["facts"].items).subspan(0, kMostItems)) {
      storage::Memory fact;
      fact.set_key(OneLine(item["key"].text));
      fact.set_text(OneLine(item["text"].text));
      if (fact.key().empty() || fact.text().empty()) return Invalid("facts: each needs a key and a text");
      // A model that has nothing to say tends to repeat what it was shown.
      if (fact.key().size() <= kLongestKey && fact.text().size() <= kLongestNote &&
          Shared(terms, Distinct(Terms(fact.text()))) > 0 && !InventsFigures(fact.text(), said)) {
        facts.push_back(std::move(fact));
      }
    }
    return absl::OkStatus();
  }));
  return facts;
}

}  // namespace contextd
