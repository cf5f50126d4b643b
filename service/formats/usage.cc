#include "service/formats/usage.h"

#include <algorithm>

#include "base/status.h"
#include "service/formats/dialects/gemini_spelling.h"

namespace contextd {
namespace {

// Small enough that three can be added.
constexpr int64_t kMostTokens = 700'000'000;

// Anthropic's totals leave some steps out, such as a compaction, and add up the others.
absl::StatusOr<v1::Usage> ReadIterations(const Json& iterations) {
  v1::Usage whole;
  const auto sum = [](int64_t a, int64_t b) { return static_cast<int32_t>(std::min(a + b, 3 * kMostTokens)); };
  for (const Json& iteration : iterations.items) {
    ASSIGN_OR_RETURN(const v1::Usage step, ReadUsageObject(iteration));
    if (!whole.has_request_tokens())
      whole.set_request_tokens(iteration["type"].text == "message" ? step.input_tokens() : 0);
    whole.set_input_tokens(sum(whole.input_tokens(), step.input_tokens()));
    whole.set_output_tokens(sum(whole.output_tokens(), step.output_tokens()));
    whole.set_cached_input_tokens(sum(whole.cached_input_tokens(), step.cached_input_tokens()));
    whole.set_cache_write_tokens(sum(whole.cache_write_tokens(), step.cache_write_tokens()));
    whole.set_long_cache_write_tokens(sum(whole.long_cache_write_tokens(), step.long_cache_write_tokens()));
  }
  return whole;
}

void Raise(Json& usage, absl::string_view name, int tokens) {
  usage.Set(name, Json::Number(std::min(usage[name].AsInteger().value_or(0), kMostTokens) + tokens));
}

void AddToUsage(int tokens, bool anthropic, Json& usage) {
  if (anthropic) {
    // The last step has the size of the conversation.
    if (Json* steps = usage.Find("iterations");
        steps != nullptr && !steps->items.empty() && steps->items.back().is_object())
      AddToUsage(tokens, anthropic, steps->items.back());
    return Raise(usage, "cache_read_input_tokens", tokens);
  }
  for (const char* name : {"prompt_tokens", "input_tokens", "promptTokenCount", "total_tokens", "totalTokenCount",
                           "prompt_cache_hit_tokens"}) {
    if (usage[name].AsInteger()) Raise(usage, name, tokens);
  }
  if (!usage["promptTokenCount"].is_null()) return Raise(usage, "cachedContentTokenCount", tokens);
  Json& details = usage.Ensure(usage["prompt_tokens"].is_null() ? "input_tokens_details" : "prompt_tokens_details");
  details.Ensure("cached_tokens");
  Raise(details, "cached_tokens", tokens);
}

}  // namespace

std::optional<int> AddCachedInput(int tokens, Json& response) {
  for (Json* holder : {&response, response.Find("response"), response.Find("message")}) {
    Json* usage = holder == nullptr ? nullptr : holder->Find((*holder)["usage"].is_null() ? "usageMetadata" : "usage");
    const absl::StatusOr<v1::Usage> billed = usage != nullptr ? ReadUsageObject(*usage) : v1::Usage();
    if (usage == nullptr || !billed.ok()) continue;
    AddToUsage(tokens, response["type"].text.starts_with("message"), *usage);
    return billed->input_tokens();
  }
  return std::nullopt;
}

absl::StatusOr<v1::Usage> ReadUsageObject(const Json& json) {
  if (!json["iterations"].items.empty()) return ReadIterations(json["iterations"]);
  bool negative = false;
  const auto tokens = [&](const Json& value) {
    negative |= value.AsInteger().value_or(0) < 0;
    return static_cast<int32_t>(std::clamp<int64_t>(value.AsInteger().value_or(0), 0, kMostTokens));
  };
  v1::Usage usage;
  if (json["prompt_tokens"].AsInteger()) {
    const Json& details = json["prompt_tokens_details"];
    usage.set_input_tokens(tokens(json["prompt_tokens"]));
    usage.set_output_tokens(tokens(json["completion_tokens"]));
    usage.set_cached_input_tokens(std::max(tokens(details["cached_tokens"]), tokens(json["prompt_cache_hit_tokens"])));
    usage.set_cache_write_tokens(tokens(details["cache_write_tokens"]));
  } else if (json["input_tokens"].AsInteger()) {
    // Anthropic counts what its cache read and wrote apart from the input. OpenAI Responses counts them inside it.
    const Json& details = json["input_tokens_details"];
    const int read = tokens(json["cache_read_input_tokens"]);
    const int written = tokens(json["cache_creation_input_tokens"]);
    usage.set_input_tokens(tokens(json["input_tokens"]) + read + written);
    usage.set_output_tokens(tokens(json["output_tokens"]));
    usage.set_cached_input_tokens(read + tokens(details["cached_tokens"]));
    usage.set_cache_write_tokens(written + tokens(details["cache_write_tokens"]));
    usage.set_long_cache_write_tokens(tokens(json["cache_creation"]["ephemeral_1h_input_tokens"]));
  } else if (Member(json, "promptTokenCount").AsInteger()) {
    const int found = tokens(Member(json, "toolUsePromptTokenCount"));
    usage.set_input_tokens(tokens(Member(json, "promptTokenCount")) + found);
    if (found > 0) usage.set_request_tokens(usage.input_tokens() - found);
    usage.set_output_tokens(tokens(Member(json, "candidatesTokenCount")) + tokens(Member(json, "thoughtsTokenCount")));
    usage.set_cached_input_tokens(tokens(Member(json, "cachedContentTokenCount")));
  } else {
    return Invalid("expected a provider's usage object, with prompt_tokens, input_tokens or promptTokenCount");
  }
  if (negative) return Invalid("token counts must not be negative");
  return usage;
}

double InputCost(const v1::Usage& usage, const v1::CacheRules& prices) {
  const int read = std::min(usage.cached_input_tokens(), usage.input_tokens());
  const int written = std::min(usage.cache_write_tokens(), usage.input_tokens() - read);
  const int for_long = std::min(usage.long_cache_write_tokens(), written);
  return (usage.input_tokens() - read - written) + (read * prices.read_price()) +
         ((written - for_long) * prices.write_price()) + (for_long * prices.long_write_price());
}

}  // namespace contextd
