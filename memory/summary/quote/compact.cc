#include "memory/summary/quote/compact.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/unicode.h"

namespace contextd {
namespace {

constexpr size_t kLongestString = 160;
// No more of a string than this is ever quoted.
constexpr size_t kFilteredBytes = 64 << 10;

std::string CompactString(absl::string_view text) {
  const std::string shown = FirstWords(text, kLongestString);
  const bool plain = !shown.empty() && shown.find_first_of(",;{}[]()\"") == std::string::npos &&
                     !absl::StrContains(shown, ": ") && std::ranges::none_of(shown, absl::ascii_iscntrl);
  return plain || shown == kWithheld ? shown : Quoted(shown);
}

bool IsTable(const Json& array) {
  return array.items.size() > 1 && std::ranges::all_of(array.items, [&](const Json& row) {
           return row.is_object() && row.items.size() > 1 && std::ranges::all_of(row.items, IsScalar) &&
                  std::ranges::equal(row.items, array.items[0].items, {}, &Json::key, &Json::key);
         });
}

template <typename Write>
std::string Listed(const std::vector<Json>& items, size_t bytes, Write write) {
  std::string text;
  for (const Json& item : items) {
    if (!text.empty()) text += ", ";
    if (text.size() >= bytes) return text + "…";
    text += write(item, bytes - text.size());
  }
  return text;
}

std::string CompactTable(const Json& array, size_t bytes) {
  const auto key = [](const Json& cell, size_t) { return CompactString(cell.key); };
  const auto row = [&](const Json& object, size_t) { return "(" + Listed(object.items, bytes, Compact) + ")"; };
  return absl::StrCat("[(", Listed(array.items[0].items, bytes, key), "): ", Listed(array.items, bytes, row), "]");
}

}  // namespace

void WithholdCredentials(CredentialFilter& credentials, Json& json) {
  if (!json.key.empty() && !json.is_null() && json.type != Json::Type::kBool && NamesCredential(json.key)) {
    credentials.Remember(json.text);
    json = {.type = Json::Type::kString, .key = json.key, .text = std::string(kWithheld)};
    return;
  }
  // As in {"name": "API_KEY", "value": …}.
  const bool named = json.is_object() && (NamesCredential(json["name"].text) || NamesCredential(json["key"].text));
  for (Json& item : json.items) {
    if (named && item.key == "value" && IsScalar(item)) {
      credentials.Remember(item.text);
      item = {Json::Type::kString, item.key, std::string(kWithheld)};
    }
    WithholdCredentials(credentials, item);
  }
  if (json.is_string()) json.text = credentials.Filter(Prefix(json.text, kFilteredBytes));
}

std::string FirstWords(absl::string_view text, size_t bytes) {
  text = absl::StripAsciiWhitespace(text);
  const absl::string_view line = text.substr(0, text.find_first_of("\r\n"));
  absl::string_view start = Prefix(line, bytes);
  if (start.size() < line.size()) {
    if (const size_t space = start.rfind(' '); space != absl::string_view::npos && space > bytes / 2)
      start = start.substr(0, space);
    // A figure is never parted from its last digits or its unit.
    start = start.substr(0, start.find_last_not_of("0123456789., ") + 1);
  }
  return absl::StrCat(start, start.size() < text.size() ? "…" : "");
}

std::string Compact(const Json& json, size_t bytes) {
  if (json.is_string()) return CompactString(json.text);
  if (json.is_null()) return "null";
  if (IsScalar(json)) return json.text.size() <= kLongestString ? json.text : "…";
  if (json.is_array())
    return IsTable(json) ? CompactTable(json, bytes) : "[" + Listed(json.items, bytes, Compact) + "]";
  const auto member = [](const Json& item, size_t left) { return CompactMember(item.key, item, left); };
  return "{" + Listed(json.items, bytes, member) + "}";
}

std::string CompactMember(absl::string_view key, const Json& value, size_t bytes) {
  return absl::StrCat(CompactString(key), ": ", Compact(value, bytes));
}

}  // namespace contextd
