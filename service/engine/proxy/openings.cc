#include "service/engine/proxy/openings.h"

#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/fingerprint.h"
#include "base/status.h"
#include "memory/session/stored/overlap.h"

namespace contextd {
namespace {

// An opening is found by a hash of its whole blocks of this size.
constexpr size_t kBlock = 4096;
// Clients move their cache markers and notes among so many of the newest messages.
constexpr size_t kUnsettled = 8;
// Beside its text.
constexpr size_t kBytesPerMessage = 500;

// For the first block, the first two, and so on.
std::vector<uint64_t> HashesOf(absl::string_view text, v1::Format format) {
  std::vector<uint64_t> hashes;
  for (uint64_t hash = format; text.size() >= kBlock; text.remove_prefix(kBlock))
    hashes.push_back(hash = Fingerprint(text.substr(0, kBlock), hash));
  return hashes;
}

std::string KeyOf(const std::string& tenant, uint64_t hash) { return absl::StrCat(tenant, "\n", hash); }

int CountValues(const Json& json) {
  int values = 1;
  for (const Json& item : json.items) values += CountValues(item);
  return values;
}

// For a value that was parsed without the `gap` bytes at `from`.
void Shift(uint32_t from, uint32_t gap, Json& json) {
  if (json.end <= from) return;
  json.begin += json.begin >= from ? gap : 0;
  json.end += gap;
  for (Json& item : json.items) Shift(from, gap, item);
}

}  // namespace

struct Openings::Opening {
  // The JSON of a text that opens so, which takes the items. Unset if the conversation does not go on from them.
  std::optional<Json> GoOn(absl::string_view whole, absl::string_view conversation) {
    if (!absl::StartsWith(whole, text)) return std::nullopt;
    const uint32_t from = items.front().begin;
    const std::string rest = absl::StrCat(whole.substr(0, from), whole.substr(text.size()));
    Json json = Json::Parse(rest, Json::kMaxValues - most_values).value_or(Json{});
    Json* talk = json.Find(conversation);
    if (talk == nullptr || talk->items.empty() || talk->begin >= from || talk->end <= from) return std::nullopt;
    Shift(from, text.size() - from, json);
    std::ranges::move(talk->items, std::back_inserter(items));
    talk->items = std::move(items);
    return json;
  }

  // The body up to the item after these.
  std::string text;
  std::vector<Json> items;
  std::vector<Received> messages;
  // The items have no more.
  int most_values = 0;
};

absl::StatusOr<ParsedBody> Openings::Parse(const std::string& tenant, v1::Format format, absl::string_view text) {
  for (std::vector<uint64_t> hashes = HashesOf(text, format); !hashes.empty(); hashes.pop_back()) {
    const std::shared_ptr<Opening> opening = cache_.Take(KeyOf(tenant, hashes.back()));
    if (std::optional<Json> json = opening ? opening->GoOn(text, ConversationName(format)) : std::nullopt)
      return ParsedBody{*std::move(json), std::move(opening->messages)};
  }
  ASSIGN_OR_RETURN(Json json, Json::Parse(text));
  return ParsedBody{std::move(json)};
}

void Openings::Keep(const std::string& tenant, std::unique_ptr<ClientBody> body) {
  std::vector<Received>& messages = body->delivery->messages;
  std::vector<StoredMessage>& read = body->turn.messages;
  ClientRequest& request = body->request;
  const size_t outside = body->delivery->items.size() - request.items().size();
  // It ends with a whole item, and not with a reply, which the next item might join.
  size_t end = messages.size() - std::min(messages.size(), kUnsettled);
  while (end > outside && (messages[end].index == messages[end - 1].index || IsReply(read[end - 1]))) --end;
  if (end <= outside) return;
  const size_t items = messages[end].index - outside;
  const absl::string_view text = request.text.substr(0, request.items()[items].begin);
  const int values = CountValues(request.json);
  const size_t bytes = (3 * text.size()) + (sizeof(Json) * values) + (kBytesPerMessage * end);
  if (text.size() < kBlock || bytes > largest_) return;

  messages.resize(end);
  for (size_t at = outside; at < end; ++at) {
    messages[at].message.Swap(read[at].entry.mutable_message());
    messages[at].message.clear_time();
    messages[at].index -= outside;
  }
  messages.erase(messages.begin(), messages.begin() + static_cast<ptrdiff_t>(outside));
  auto opening = std::make_shared<Opening>(Opening{
      std::string(text), std::move(request.json.Find(request.conversation)->items), std::move(messages), values});
  opening->items.resize(items);
  cache_.Put(KeyOf(tenant, HashesOf(text, body->model.format).back()), std::move(opening), bytes);
}

}  // namespace contextd
