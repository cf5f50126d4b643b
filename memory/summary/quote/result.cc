#include "memory/summary/quote/result.h"

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/erase_if.h"
#include "base/fingerprint.h"
#include "base/matches.h"
#include "memory/summary/quote/compact.h"
#include "re2/re2.h"

namespace contextd {
namespace {

// In bytes, as Compact writes them.
constexpr size_t kSmallResult = 180;
constexpr size_t kSmallPart = 320;
constexpr size_t kLargestPart = 480;
constexpr size_t kLongestField = 80;
constexpr int kMostFields = 16;
constexpr size_t kMostParts = 1000;
// Of an object's keys, these many tell what kind of object it is.
constexpr size_t kKindKeys = 3;
// A longer list is never taken for a part of one record.
constexpr size_t kLongList = 8;

bool Identifies(const Json& value, absl::string_view key) {
  static const LazyRE2 kKey = {"(?:^|[_a-z])(?:id|Id|ID|number|no|code|sku|ref|pnr)s?$|^(?:name|title|名称|.*号)$"};
  static const LazyRE2 kCode = {R"([\w#./-]*(?:[A-Za-z][\w#./-]*\d|\d[\w#./-]*[A-Z])[\w#./-]*|[A-Z]{6,})"};
  static const LazyRE2 kTime = {R"(^\d{4}-\d\d-\d\d)"};
  static const LazyRE2 kOutcome = {"(?i)(?:status|error|err|ret|result)?_?code|status|state|result"};
  return !RE2::FullMatch({key.data(), key.size()}, *kOutcome) && value.text.size() >= 2 &&
         value.type != Json::Type::kBool && !RE2::PartialMatch(value.text, *kTime) &&
         (Matches(key, kKey) || RE2::FullMatch(value.text, *kCode));
}

void AddFieldsUnder(const Json& json, const std::string& key, Line& line) {
  for (const Json& item : json.items) AddFieldsUnder(item, json.is_array() ? key : item.key, line);
  if (json.text.empty() || json.text.size() > kLongestField || json.text == kWithheld) return;
  const bool identifies = Identifies(json, key);
  if (line.fields_size() >= (identifies ? 2 * kMostFields : kMostFields)) return;
  storage::Field& field = *line.add_fields();
  field.set_key(FirstWords(key, kLongestField));
  field.set_value(json.text);
  field.set_identifies(identifies);
}

bool IsStatus(const Json& member) {
  static const LazyRE2 kKey = {"(?i)status|state|ok|success|result|message|状态"};
  return IsScalar(member) && RE2::FullMatch(member.key, *kKey);
}

// Whether all of it is written in `bytes`.
bool IsSmall(const Json& json, size_t bytes) { return Compact(json, bytes).size() <= bytes; }

const Json* FindId(const Json& object) {
  const auto id = std::ranges::find_if(object.items, [](const Json& each) { return Identifies(each, each.key); });
  return id == object.items.end() ? nullptr : &*id;
}

// It is the same for two versions of one object.
uint64_t IdentityOf(const Json& object, const Json& id) {
  std::string kind = id.text;
  for (size_t i = 0; i < std::min(kKindKeys, object.items.size()); ++i)
    absl::StrAppend(&kind, "\n", object.items[i].key);
  return Fingerprint(kind);
}

class Splitter {
 public:
  explicit Splitter(LineList& lines) : lines_(lines) {}

  // What the parts of one object have in common.
  struct Place {
    std::string path;
    // The line that says whose they are.
    size_t owner = 0;
    uint64_t identity = 0;
    storage::Form form = storage::FORM_OBJECT;
    int depth = 0;
    // It is nearly all that the result holds.
    bool is_main = true;
  };

  void Split(const Json& json, const Place& place) {
    if (lines_.size() >= kMostParts) {
      complete_ = false;
    } else if (!place.path.empty() && (IsScalar(json) || (IsSmall(json, kSmallPart) && !IsFound(json, place)))) {
      Add(json, place);
    } else if (json.is_array()) {
      for (size_t i = 0; i < json.items.size(); ++i) {
        const bool found = place.path.empty() || IsFound(json, place);
        const int depth = (found ? 0 : place.depth) + static_cast<int>(std::min(i / 2, kLongList));
        Split(json.items[i], {absl::StrCat(place.path, "[", i, "]"), place.owner, place.identity,
                              found ? storage::FORM_ROW : place.form, depth, /*is_main=*/false});
      }
    } else {
      SplitObject(json, place);
    }
  }

  bool complete() const { return complete_; }

 private:
  // Whether it lists what a search found, and not the parts of one record.
  static bool IsFound(const Json& list, const Place& place) {
    if (!list.is_array() || list.items.size() < 2) return false;
    return list.items.size() > kLongList ||
           (place.is_main && list.items[0].is_object() && FindId(list.items[0]) != nullptr);
  }

  void SplitObject(const Json& object, Place place) {
    Json head = Json::Object();
    for (const Json& member : object.items) {
      if (IsScalar(member) && !(place.path.empty() && IsStatus(member))) head.items.push_back(member);
    }
    // A call that asked for the object by its id says well enough whose its parts are.
    const Json* id = place.path.empty() ? FindId(object) : nullptr;
    const Line& call = lines_.front();
    const bool by_id = id != nullptr && std::ranges::count(call.fields(), id->text, &storage::Field::value) > 0;
    // With other arguments, such as a page, it may have asked for something else about that id.
    if (by_id && (call.changes() || call.fields_size() == 1)) place.identity = IdentityOf(object, *id);
    if (!head.items.empty()) {
      Add(head, place);
      if (!by_id) place.owner = lines_.size() - 1;
    }
    for (const Json& member : object.items) {
      if (IsScalar(member)) continue;
      // An object that is filed under its own id need not say it twice.
      const bool under_id = !place.path.empty() && std::ranges::count(member.items, member.key, &Json::text) > 0;
      const std::string key = under_id ? "*" : FirstWords(member.key, kLongestField);
      Split(member, {place.path.empty() ? key : place.path + "." + key, place.owner, place.identity,
                     member.items.empty() ? storage::FORM_NOISE : place.form, place.depth + 1,
                     place.is_main && object.items.size() <= kKindKeys});
    }
  }

  void Add(const Json& json, const Place& place) {
    Line line;
    line.set_kind(storage::LINE_KIND_RESULT);
    line.set_sequence(lines_.front().sequence());
    line.set_position(static_cast<int>(lines_.size()));
    const std::string text = Compact(json, kLargestPart);
    // The result's own members go inside the braces that the record puts around all of its parts.
    line.set_text(place.path.empty() ? text.substr(1, text.size() - 2) : absl::StrCat(place.path, ": ", text));
    line.set_identity(place.identity);
    AddFieldsUnder(json, json.key, line);
    line.set_form(place.form);
    line.set_place(place.depth);
    AddNeed(lines_[place.owner], line);
    lines_.push_back(std::move(line));
  }

  LineList& lines_;
  bool complete_ = true;
};

// A value that many rows share, such as their owner's id, says nothing about which was used.
void KeepDistinctIds(LineList& lines) {
  absl::flat_hash_map<std::string, int> holders;
  for (size_t i = 1; i < lines.size(); ++i) {
    for (const storage::Field& field : lines[i].fields()) holders[field.value()] += field.identifies() ? 1 : 0;
  }
  for (size_t i = 1; i < lines.size(); ++i) {
    for (storage::Field& field : *lines[i].mutable_fields()) {
      if (holders[field.value()] > 2) field.set_identifies(false);
    }
  }
}

}  // namespace

void QuoteResult(const Json& result, LineList& lines) {
  if (IsSmall(result, kSmallResult)) {
    lines.front().set_outcome(Compact(result, kSmallResult));
    AddFields(result, lines.front());
    return;
  }
  std::vector<std::string> status;
  for (const Json& member : result.items) {
    if (IsStatus(member)) status.push_back(CompactMember(member.key, member, kSmallResult));
  }
  Splitter splitter(lines);
  splitter.Split(result, {});
  lines.back().set_last(splitter.complete());
  lines.front().set_outcome(absl::StrJoin(status, ", "));
  lines.front().set_has_parts(true);
  // A call that only read something says little without what it read, and comes in with that.
  if (!lines.front().changes()) lines.front().set_form(storage::FORM_LOOKUP);
  lines.front().set_long_original(true);
  KeepDistinctIds(lines);
}

void AddFields(const Json& json, Line& line) { AddFieldsUnder(json, "", line); }

}  // namespace contextd
