#include "service/formats/streams/joiner.h"

#include <algorithm>

namespace contextd {
namespace {

// The first of a list under `key`, which is made if there is none.
Json& First(Json& json, absl::string_view key) {
  Json& list = json.Ensure(key);
  list.type = Json::Type::kArray;
  return list.items.empty() ? list.items.emplace_back(Json::Object()) : list.items.front();
}

Json& PartsOf(Json& response) { return First(response, "candidates").Ensure("content").Ensure("parts"); }

}  // namespace

bool Joiner::Hides(const Json& piece) {
  const std::string& type = piece["type"].text;
  const bool is_function = type == "tool_use" || type == "function_call";
  const std::string name =
      (is_function ? piece["name"].text : "") + piece["function"]["name"].text + piece["functionCall"]["name"].text;
  const bool hides = hidden_.contains(name);
  hid_call_ |= hides;
  showed_call_ |= !hides && (!name.empty() || type == "custom" || type == "mcp_approval_request" ||
                             (type.ends_with("_call") && piece["call_id"].is_string()));
  return hides;
}

bool Joiner::Renumber(Json& event, absl::string_view key, const Json& opening) {
  if (event[key].is_null()) return opening.is_null() || !Hides(opening);
  const auto [place, is_new] = places_.try_emplace(event[key].text);
  if (is_new && !Hides(opening)) place->second = pieces_++;
  const std::optional<int64_t> joined = place->second;
  if (joined) event.Set(key, Json::Number(*joined));
  return joined.has_value();
}

void Joiner::JoinList(Json& list) {
  std::erase_if(list.items, [&](const Json& piece) { return Hides(piece); });
  list.type = Json::Type::kArray;
  list.items.insert(list.items.begin(), earlier_.items.begin(), earlier_.items.end());
  earlier_ = list;
}

Joiner::Fate Joiner::FilterChat(Json& chunk) {
  if (chunk["choices"].items.empty()) return chunk["usage"].is_null() ? Fate::kShown : Fate::kHeld;
  Json& choice = First(chunk, "choices");
  Json& delta = choice.Ensure("delta");
  if (!first_round_) delta.Remove("role");
  if (Json* calls = delta.Find("tool_calls"); calls != nullptr) {
    std::vector<Json> shown;
    for (Json& call : calls->items) {
      // Some servers give every call the index 0, or none, and tell them apart by their ids.
      if (call["index"].is_null()) call.Set("index", Json::Number(0));
      const std::string& id = call["id"].text;
      if (!id.empty() && std::exchange(ids_[call["index"].text], id) != id) places_.erase(call["index"].text);
      if (Renumber(call, "index", call)) shown.push_back(std::move(call));
    }
    calls->items = std::move(shown);
    if (calls->items.empty()) delta.Remove("tool_calls");
  }
  // Some servers end the reply in the chunk that has its last words.
  if (choice["finish_reason"].text.empty()) return Fate::kShown;
  if (!goes_on()) return Fate::kHeld;
  choice.Set("finish_reason", {});
  chunk.Remove("usage");
  return Fate::kShown;
}

Joiner::Fate Joiner::FilterAnthropic(Json& event) {
  const std::string& type = event["type"].text;
  if (type == "message_start" && !first_round_) return Fate::kDropped;
  if (type == "message_delta" || type == "message_stop") return Fate::kHeld;
  return Renumber(event, "index", event["content_block"]) ? Fate::kShown : Fate::kDropped;
}

Joiner::Fate Joiner::FilterResponses(Json& event) {
  const std::string& type = event["type"].text;
  if (type == "response.completed" || type == "response.incomplete") {
    JoinList(event.Ensure("response").Ensure("output"));
    return Fate::kHeld;
  }
  if (!first_round_ && (type == "response.created" || type == "response.in_progress")) return Fate::kDropped;
  return Renumber(event, "output_index", event["item"]) ? Fate::kShown : Fate::kDropped;
}

Joiner::Fate Joiner::FilterGemini(Json& chunk) {
  if (chunk["candidates"].items.empty()) return Fate::kHeld;
  Json& parts = PartsOf(chunk);
  std::erase_if(parts.items, [&](const Json& part) { return Hides(part); });
  const bool empty = parts.items.empty();
  if (empty) First(chunk, "candidates").Remove("content");
  if (goes_on()) First(chunk, "candidates").Remove("finishReason");
  return empty && chunk["candidates"].items[0]["finishReason"].is_null() ? Fate::kDropped : Fate::kShown;
}

std::optional<Json> Joiner::Filter(Json chunk) {
  const Fate fate = !chunk["error"].is_null()                ? Fate::kShown
                    : format_ == v1::FORMAT_ANTHROPIC        ? FilterAnthropic(chunk)
                    : format_ == v1::FORMAT_OPENAI_RESPONSES ? FilterResponses(chunk)
                    : format_ == v1::FORMAT_GEMINI           ? FilterGemini(chunk)
                                                             : FilterChat(chunk);
  if (fate == Fate::kDropped) return std::nullopt;
  if (!chunk["sequence_number"].is_null())
    chunk.Set("sequence_number", Json::Number(fate == Fate::kShown ? events_++ : events_));
  if (fate == Fate::kShown) return chunk;
  held_.push_back(std::move(chunk));
  return std::nullopt;
}

void Joiner::AddWhole(Json response) {
  if (format_ == v1::FORMAT_OPENAI_CHAT) {
    Json& message = First(response, "choices").Ensure("message");
    if (Json* calls = message.Find("tool_calls"); calls != nullptr)
      std::erase_if(calls->items, [&](const Json& call) { return Hides(call); });
    if (message["tool_calls"].items.empty()) message.Remove("tool_calls");
    if (!earlier_.text.empty()) message.Set("content", Json::String(earlier_.text + message["content"].text));
    earlier_ = message["content"];
  } else {
    JoinList(format_ == v1::FORMAT_GEMINI ? PartsOf(response)
                                          : response.Ensure(format_ == v1::FORMAT_ANTHROPIC ? "content" : "output"));
  }
  held_.push_back(std::move(response));
}

void Joiner::BeginRound() {
  first_round_ = hid_call_ = showed_call_ = false;
  places_.clear();
  held_.clear();
}

std::vector<Json> Joiner::Finish() { return std::move(held_); }

}  // namespace contextd
