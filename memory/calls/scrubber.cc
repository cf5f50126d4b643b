#include "memory/calls/scrubber.h"

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/erase_if.h"
#include "base/fingerprint.h"
#include "memory/calls/chain.h"
#include "memory/calls/shared_pieces.h"
#include "memory/store/tables/calls.h"
#include "retrieval/text/blocks.h"

namespace contextd {
namespace {

// The members that give a message its shape, in any format, and those whose objects are all content.
constexpr auto kShape = std::to_array<absl::string_view>(
    {"role", "type", "id", "name", "status", "tool_call_id", "tool_use_id", "call_id", "toolCallId", "sequence",
     "format", "author", "media_type", "mimeType", "mime_type", "detail", "ttl"});
constexpr auto kContent = std::to_array<absl::string_view>({"input", "args", "response", "action", "operation"});

// A block's tags are kept, so that what is left of it is still known for what it is.
bool IsTag(absl::string_view line) {
  return absl::EndsWith(line, ">") && line.find('>') == line.size() - 1 &&
         LabelOf(absl::StartsWith(line, "</") ? absl::StrCat("<", line.substr(2)) : std::string(line)).has_value();
}

}  // namespace

void CallScrubber::AddOwn(const storage::LogEntry& entry) {
  sequences_.insert(entry.message().sequence());
  originals_.emplace_back(entry);
  ForEachText(entry.message(), Results::kAlsoByValue, [&](absl::string_view text) {
    if (!text.empty()) texts_.insert(Fingerprint(Escaped(text)));
  });
}

void CallScrubber::AddForeign(const storage::LogEntry& entry) {
  has_foreign_ = true;
  originals_.emplace_back(entry);
}

absl::StatusOr<std::vector<CallRow>> CallScrubber::Scrub(const CallContext& call, Transaction& txn,
                                                         const SessionKey& key) {
  hole_mark_ = absl::StrCat("hole", RandomStamp(), "#");
  std::vector<CallRow> changed;
  ASSIGN_OR_RETURN(const int64_t first, ReadFirstCallPast(txn, key, has_foreign_ ? -1 : *sequences_.begin() - 1));
  if (first == 0) return changed;
  SharedPieces shared(txn, key);
  RETURN_IF_ERROR(ForEachCallRow(txn, key, first, [&](CallRow& row) -> absl::Status {
    RETURN_IF_ERROR(call.Check());
    ASSIGN_OR_RETURN(storage::Difference difference, Unpack(row.call));
    bool any = false;
    for (BodySteps* steps : {difference.mutable_steps(), difference.mutable_instead()}) {
      for (storage::BodyStep& step : *steps) {
        if (!step.has_piece()) continue;
        storage::Piece& piece = *step.mutable_piece();
        if (piece.has_shared()) {
          ASSIGN_OR_RETURN(*piece.mutable_value(), shared.ValueOf(piece.shared()));
        }
        const bool scrubbed = Scrub(piece);
        if (piece.has_shared()) scrubbed ? piece.clear_shared() : piece.clear_value();
        any |= scrubbed;
      }
    }
    if (any) Pack(difference, changed.emplace_back(std::move(row)).call);
    return absl::OkStatus();
  }));
  return changed;
}

bool CallScrubber::Scrub(storage::Piece& piece) {
  if (piece.member() != storage::MEMBER_CONVERSATION && piece.member() != storage::MEMBER_SYSTEM) return false;
  const auto is_redacted = [&](const storage::TextSource& source) {
    return source.has_sequence() && (sequences_.contains(source.sequence()) || texts_.contains(source.fingerprint()));
  };
  changed_forms_.clear();
  for (const storage::TextSource& origin : piece.origins()) {
    if (is_redacted(origin)) changed_forms_.insert(origin.fingerprint());
  }
  std::string mark;
  absl::StatusOr<Json> json = Json::Parse(Filled(piece, [&](int at) -> absl::string_view {
    return mark = is_redacted(piece.holes(at)) ? Escaped(replacement_) : absl::StrCat(hole_mark_, at, "#");
  }));
  if (!json.ok()) return false;  // It is the end of the body.
  if (!Scrub(*json, /*in_content=*/false) && std::ranges::none_of(piece.holes(), is_redacted)) return false;
  const auto holes = std::exchange(*piece.mutable_holes(), {});
  const std::string scrubbed = json->Dump();
  const std::vector<absl::string_view> parts = absl::StrSplit(scrubbed, hole_mark_);
  std::string value(parts.front());
  for (const absl::string_view part : absl::MakeSpan(parts).subspan(1)) {
    const size_t end = part.find('#');
    if (int at = 0; absl::SimpleAtoi(part.substr(0, end), &at)) *piece.add_holes() = holes.at(at);
    value += kHole;
    absl::StrAppend(&value, part.substr(end + 1));
  }
  piece.set_value(std::move(value));
  EraseIf(*piece.mutable_origins(), is_redacted);
  piece.set_redacted(true);
  return true;
}

bool CallScrubber::Scrub(Json& json, bool in_content) {
  if (!in_content && std::ranges::count(kShape, json.key) > 0) return false;
  if (!in_content && json.is_object() && std::ranges::count(kContent, json.key) > 0) {
    if (IsOwnObject(json)) {
      json.items.clear();
      return true;
    }
    in_content = true;
  }
  bool changed = false;
  for (Json& item : json.items) changed |= Scrub(item, in_content);
  if (!json.is_string() || json.text == replacement_) return changed;
  if (!IsOwnText(json.text)) return ScrubLines(json.text);
  json.text = replacement_;
  return true;
}

bool CallScrubber::IsOwnText(absl::string_view text) const {
  const uint64_t fingerprint = Fingerprint(Escaped(text));
  return texts_.contains(fingerprint) || changed_forms_.contains(fingerprint);
}

// Whether it is the arguments or the result of a redacted message, of which the names and numbers must go too.
bool CallScrubber::IsOwnObject(const Json& json) const {
  bool any = false;
  bool all = true;
  ForEachValue(json, [&](absl::string_view value) {
    any = true;
    all &= value.empty() || value == replacement_ || IsOwnText(value);
  });
  return any && all;
}

bool CallScrubber::ScrubLines(std::string& text) {
  std::vector<absl::string_view> kept;
  bool changed = false;
  for (const absl::string_view line : absl::StrSplit(text, '\n')) {
    const bool quotes = Quotes(line);
    changed |= quotes;
    if (!quotes || kept.empty() || kept.back() != replacement_) kept.push_back(quotes ? replacement_ : line);
  }
  if (changed) text = absl::StrJoin(kept, "\n");
  return changed;
}

bool CallScrubber::Quotes(absl::string_view line) {
  if (line.empty() || IsTag(line) || absl::StrContains(line, hole_mark_)) return false;
  const auto [verdict, is_new] = verdicts_.try_emplace(line);
  if (is_new)
    verdict->second = std::ranges::any_of(originals_, [&](const QuotedFrom& each) { return each.IsQuotedIn(line); });
  return verdict->second;
}

}  // namespace contextd
