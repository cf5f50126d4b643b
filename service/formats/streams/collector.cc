#include "service/formats/streams/collector.h"

#include <algorithm>
#include <array>

#include "service/formats/dialects/dialect.h"
#include "service/formats/dialects/gemini_spelling.h"

namespace contextd {
namespace {

// The members that arrive in pieces. Any other is given whole.
constexpr auto kGrowing =
    std::to_array<absl::string_view>({"content", "text", "reasoning", "reasoning_content", "thinking", "summary",
                                      "refusal", "arguments", "input", "transcript", "partial_json"});
// How far back a piece may lie from what it adds to, and how many members one object may gather.
constexpr size_t kReach = 256;

void Accumulate(const Json& delta, Json& whole);

// Some servers give every call the index 0, or none, and tell them apart by their ids.
bool Extends(const Json& piece, const Json& earlier) {
  const auto agrees = [&](absl::string_view key) {
    return piece[key].text.empty() || earlier[key].text.empty() || piece[key].text == earlier[key].text;
  };
  return piece.is_object() && piece["index"].text == earlier["index"].text && agrees("id") && agrees("type") &&
         (piece["data"].is_null() || earlier["data"].is_null());
}

void AccumulateList(const Json& pieces, Json& list) {
  for (const Json& piece : pieces.items) {
    const size_t reach = std::min(list.items.size(), piece["index"].is_null() ? 1 : kReach);
    const auto end = list.items.rbegin() + static_cast<ptrdiff_t>(reach);
    const auto earlier = std::find_if(list.items.rbegin(), end, [&](const Json& each) { return Extends(piece, each); });
    if (earlier == end) {
      list.items.push_back(piece);
    } else {
      Accumulate(piece, *earlier);
    }
  }
}

Json AsParts(const Json& content) {
  if (content.is_array()) return content;
  return content.text.empty() ? Json::Array() : ArrayOfOne(Strings({{"type", "text"}, {"text", content.text}}));
}

void Accumulate(const Json& delta, Json& whole) {
  if (!delta.is_object()) return;
  for (const Json& piece : delta.items) {
    if (piece.is_null() || whole.items.size() > kReach) continue;
    Json& member = whole.Ensure(piece.key);
    if (piece.key == "content" && piece.is_array() && member.is_string()) whole.Set("content", AsParts(member));
    if (member.is_array() && (piece.is_array() || piece.key == "content")) {
      AccumulateList(AsParts(piece), member);
    } else if (member.is_object() && piece.is_object()) {
      Accumulate(piece, member);
    } else if (member.is_string() && piece.is_string() && std::ranges::count(kGrowing, piece.key) > 0) {
      member.text += piece.text;
    } else if (member.is_null() || !piece.is_string() || !piece.text.empty()) {
      member = piece;
    }
  }
}

// The element at a position that an event names. The next one is made; any further one is null.
Json* At(Json& list, const Json& position) {
  if (!list.is_array()) list = {.type = Json::Type::kArray, .key = list.key};
  const auto at = static_cast<size_t>(position.AsInteger().value_or(-1));
  if (at == list.items.size()) list.items.emplace_back();
  return at < list.items.size() ? &list.items[at] : nullptr;
}

void CloseBlock(Json& block) {
  const std::string input = block["partial_json"].text;
  block.Remove("partial_json");
  if (!input.empty()) block.Set("input", Json::Parse(input).value_or(Json::String(input)));
}

bool IsBareText(const Json& part) { return part["text"].is_string() && Rest(part, {"text", "thought"}).items.empty(); }

}  // namespace

void Collector::AddChat(const Json& chunk) {
  if (chunk["usage"].is_object()) response_.Ensure("usage") = chunk["usage"];
  for (const Json& choice : chunk["choices"].items) {
    if (choice["index"].AsInteger().value_or(0) != 0) continue;
    Accumulate(choice["delta"], content_);
    complete_ |= !choice["finish_reason"].text.empty() && choice["finish_reason"].text != "error";
  }
}

void Collector::AddAnthropic(const Json& event) {
  const std::string& type = event["type"].text;
  const Json& delta = event["delta"];
  if (type == "message_start") {
    response_ = event["message"];
    content_ = response_["content"];
  } else if (type == "message_delta") {
    Accumulate(delta, response_);
    for (const Json& count : Rest(event["usage"], {}).items) response_.Ensure("usage").Ensure(count.key) = count;
    complete_ |= !delta["stop_reason"].text.empty();
  } else if (Json* block = type.starts_with("content_block_") ? At(content_, event["index"]) : nullptr) {
    if (type == "content_block_start") *block = event["content_block"];
    if (!delta["citation"].is_null()) {
      Json& citations = block->Ensure("citations");
      citations.type = Json::Type::kArray;
      citations.items.push_back(delta["citation"]);
    }
    Accumulate(Rest(delta, {"type", "citation"}), *block);
  }
}

// Only finished items are taken whole. Of one that is cut off, the text is kept.
void Collector::AddResponses(const Json& event) {
  const std::string& type = event["type"].text;
  if (type == "response.completed" || type == "response.incomplete") {
    response_ = event["response"];
    if (!response_["output"].items.empty()) content_ = response_["output"];
    complete_ = true;
  } else if (Json* item = At(content_, event["output_index"]); item != nullptr) {
    if (type == "response.output_item.done") *item = event["item"];
    if (type == "response.output_text.delta") Accumulate(Spoken("assistant", event["delta"]), *item);
  }
}

void Collector::AddGemini(const Json& chunk) {
  if (chunk["usageMetadata"].is_object()) response_.Ensure("usageMetadata") = chunk["usageMetadata"];
  for (const Json& candidate : chunk["candidates"].items) {
    if (candidate["index"].AsInteger().value_or(0) != 0) continue;
    content_.type = Json::Type::kArray;
    complete_ |= !candidate["finishReason"].text.empty();
    for (const Json& part : candidate["content"]["parts"].items) {
      // A signature comes with the last piece of its text.
      if (part["text"].is_string() && !content_.items.empty() && IsBareText(content_.items.back()) &&
          content_.items.back()["thought"].text == part["thought"].text) {
        Accumulate(part, content_.items.back());
      } else if (!IsBareText(part) || !part["text"].text.empty()) {
        content_.items.push_back(part);
      }
    }
  }
}

void Collector::Add(const Json& chunk) {
  if (format_ == v1::FORMAT_ANTHROPIC) return AddAnthropic(chunk);
  if (format_ == v1::FORMAT_OPENAI_RESPONSES) return AddResponses(chunk);
  format_ == v1::FORMAT_GEMINI ? AddGemini(InCamelCase(chunk)) : AddChat(chunk);
}

Json Collector::Finish() && {
  std::erase_if(content_.items, [](const Json& each) { return each.is_null(); });
  if (content_.items.empty() && !complete_) return {};
  if (!response_.is_object()) response_ = Json::Object();
  if (format_ != v1::FORMAT_OPENAI_CHAT) content_.type = Json::Type::kArray;
  if (format_ == v1::FORMAT_OPENAI_RESPONSES) return std::move(response_.Set("output", std::move(content_)));
  if (format_ == v1::FORMAT_GEMINI)
    return std::move(
        response_.Set("candidates", ArrayOfOne(Wrapped("content", Wrapped("parts", std::move(content_))))));
  if (format_ == v1::FORMAT_ANTHROPIC) {
    std::ranges::for_each(content_.items, CloseBlock);
    return std::move(response_.Set("role", Json::String("assistant")).Set("content", std::move(content_)));
  }
  content_.Ensure("role");
  content_.Set("role", Json::String("assistant"));
  return std::move(response_.Set("choices", ArrayOfOne(Wrapped("message", std::move(content_)))));
}

bool IsStream(const Json& json, v1::Format format) {
  if (!json.is_array() || json.items.empty()) return false;
  const Json& first = json.items.front();
  if (format == v1::FORMAT_ANTHROPIC) return first["type"].text == "message_start";
  if (format == v1::FORMAT_OPENAI_RESPONSES) return first["type"].text.starts_with("response.");
  if (format == v1::FORMAT_GEMINI) {
    // A chunk is spelled as a response is, but only the last says why the reply ended.
    const auto is_chunk = [](const Json& each) {
      return each["role"].is_null() && each["parts"].is_null() && each["contents"].is_null();
    };
    return json.items.size() > 1 && std::ranges::all_of(json.items, is_chunk) && !first["candidates"].items.empty() &&
           Member(first["candidates"].items[0], "finishReason").is_null();
  }
  return std::ranges::any_of(json.items, [](const Json& each) {
    return !each["choices"].items.empty() && each["choices"].items[0]["delta"].is_object();
  });
}

}  // namespace contextd
