#include "memory/background/model_notes.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "base/status.h"
#include "base/unicode.h"
#include "memory/session/message.h"
#include "memory/summary/drafts.h"
#include "retrieval/text/terms.h"

namespace contextd {
namespace {

using storage::Note;

constexpr size_t kSpeechBytes = 64 << 10;
// The fields of tool traffic are in the entity table anyway.
constexpr size_t kToolBytes = 4 << 10;
constexpr size_t kLongestNote = 600;
constexpr size_t kLongestKey = 100;
constexpr size_t kMostItems = 16;
// Less room than this is not worth a request.
constexpr int kLeastRoom = 64;

struct Section {
  const char* name;
  storage::NoteKind kind;
  int worth;
};
constexpr auto kSections = std::to_array<Section>({{"goal", storage::NOTE_KIND_GOAL, worth::kGoal},
                                                   {"conclusions", storage::NOTE_KIND_CONCLUSION, worth::kDrafted},
                                                   {"decisions", storage::NOTE_KIND_DECISION, worth::kUserDecision},
                                                   {"todos", storage::NOTE_KIND_TODO, worth::kAssistantTodo}});

// A note is one line, so that it cannot pass for another.
std::string OneLine(absl::string_view text) {
  std::string line(text);
  std::ranges::replace_if(line, absl::ascii_iscntrl, ' ');
  absl::RemoveExtraAsciiWhitespace(&line);
  return line;
}

absl::StatusOr<std::vector<Note>> ReadNotes(const Json& reply, absl::string_view source) {
  Notes notes;
  for (const Section& section : kSections) {
    const Json& given = reply[section.name];
    if (given.is_null()) continue;
    for (const Json& item :
         given.is_array() ? absl::MakeConstSpan(given.items).subspan(0, kMostItems) : absl::MakeConstSpan(&given, 1)) {
      if (!item.is_string()) return Invalid(section.name, ": must hold strings");
      const std::string line = OneLine(item.text);
      if (!line.empty() && line.size() <= kLongestNote && std::ranges::count(notes.notes, line, &Note::text) == 0 &&
          !InventsFigures(line, source))
        notes.Add(section.kind, section.worth, line);
    }
  }
  if (notes.notes.empty()) return Invalid("it has no goal, conclusion, decision or todo that can be used");
  return std::move(notes.notes);
}

// As many as fit `room`.
Json Spell(const std::vector<Note>& notes, int room, const TokenCounter& counter) {
  Json json = Json::Object();
  for (const Section& section : kSections) {
    Json texts = Json::Array();
    for (const Note& note : notes) {
      if (note.kind() != section.kind) continue;
      room -= counter.Count(Quoted(note.text())) + 1;
      if (room >= 0) texts.items.push_back(Json::String(note.text()));
    }
    if (!texts.items.empty()) json.Add(section.name, section.kind == storage::NOTE_KIND_GOAL ? texts.items[0] : texts);
  }
  return json;
}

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

Speech Speech::Of(const storage::LogEntry& entry) {
  const v1::Message& message = entry.message();
  if (entry.has_call()) return {"result of " + entry.call().name(), std::string(Prefix(TextOf(message), kToolBytes))};
  Speech speech{message.role() == v1::ROLE_USER     ? "user"
                : message.role() == v1::ROLE_SYSTEM ? "system"
                                                    : "assistant",
                TextOf(message)};
  if (!message.name().empty()) absl::StrAppend(&speech.speaker, " ", message.name());
  for (const v1::ToolCall& call : message.tool_calls())
    absl::StrAppend(&speech.text, "\ncalls ", call.name(), " ", Prefix(call.arguments_json(), kToolBytes));
  speech.text.resize(CharacterStart(speech.text, kSpeechBytes));
  return speech;
}

absl::StatusOr<std::vector<Note>> WriteNotes(CallContext& call, const ChatModel& chat,
                                             const std::vector<Speech>& messages, int tokens,
                                             absl::FunctionRef<absl::Status()> go_on) {
  const ChatTask& task = ChatTask::Named("summary");
  const TokenCounter& counter = chat.counter();
  std::vector<Note> notes;
  int room = chat.Room(task);
  for (Place place; place.message < messages.size();) {
    RETURN_IF_ERROR(go_on());
    Json input = Json::Object().Add("words", Json::Number(std::min(tokens, chat.output_tokens()) / 2));
    input.Add("notes", Spell(notes, room / 2, counter));
    Place next = place;
    Json piece = NextPiece(messages, room - counter.Count(input.Dump()), counter, next);
    if (piece.items.empty()) break;
    input.Add("messages", std::move(piece));
    const absl::Status status = chat.Ask(call, task, input, [&](const Json& reply) -> absl::Status {
      ASSIGN_OR_RETURN(notes, ReadNotes(reply, input["notes"].Dump() + input["messages"].Dump()));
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
  return notes;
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
