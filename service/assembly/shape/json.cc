#include "service/assembly/shape/json.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/json_paths.h"
#include "memory/summary/quote/tool_use.h"
#include "retrieval/text/marker.h"
#include "service/assembly/shape/rows.h"

namespace contextd {
namespace {

constexpr int kMarkerTokens = 20;
constexpr int kGapTokens = 3;
// The least that is worth giving to a value that must itself be cut.
constexpr int kLeastShare = 40;
// With less room than this, an array whose first row does not fit shows no row rather than part of one.
constexpr int kLeastPartialRow = 200;
constexpr int kBulkyValue = 60;
constexpr int kBulkyArguments = 300;
constexpr absl::string_view kMarkerKey = "_left_out";

void AddMarker(Json& container, absl::string_view what, int64_t sequence) {
  container.Add(container.is_object() ? kMarkerKey : "", Json::String(Marker(what, sequence)));
}

class Shortener {
 public:
  explicit Shortener(const Shortening& to) : to_(to) {}

  Json Fit(const Json& value, int room) const {
    if (Size(value, room) <= room) return value;
    Json cut = value.is_array() ? FitRows(value, room)
               : value.is_object()
                   ? FitMembers(value, room)
                   : Json::String(ShortenLog(value.text, {room, to_.sequence, to_.counter, to_.request}));
    cut.key = value.key;
    return cut;
  }

 private:
  // With its key and comma. Anything over `most` is reported as most + 1.
  int Size(const Json& value, int most) const {
    const std::string text = value.key.empty() ? value.Dump() : absl::StrCat(Quoted(value.key), ":", value.Dump());
    return to_.counter.Fits(text, most) ? to_.counter.Count(text) + 1 : most + 1;
  }

  Json FitRows(const Json& array, int room) const {
    Json cut = Json::Array();
    room -= kMarkerTokens;
    std::vector<size_t>& order = orders_[&array];
    if (order.empty()) order = RowsByWorth(array, to_.request);
    std::set<size_t> kept;
    for (const size_t row : order) {
      const int size = Size(array.items[row], room) + (row > 0 && !kept.contains(row - 1) ? kGapTokens : 0);
      if (size > room) break;
      room -= size;
      kept.insert(row);
    }
    for (const size_t row : kept) {
      if (row > 0 && !kept.contains(row - 1)) cut.items.push_back(Json::String("…"));
      cut.items.push_back(array.items[row]);
    }
    if (kept.empty() && !array.items.empty() && (room >= kLeastPartialRow || array.items.size() == 1)) {
      if (order.front() > 0) cut.items.push_back(Json::String("…"));
      cut.items.push_back(Fit(array.items[order.front()], room - (order.front() > 0 ? kGapTokens : 0)));
      kept.insert(order.front());
    }
    if (const size_t left = array.items.size() - kept.size(); left > 0) {
      AddMarker(cut, absl::StrCat(left, " of ", array.items.size(), " rows"), to_.sequence);
    }
    return cut;
  }

  // Takes the first members that can each have the least share. Small ones stay whole and the rest divide the room.
  Json FitMembers(const Json& object, int room) const {
    room -= kMarkerTokens;
    std::vector<int> sizes;
    int least = 0;
    for (const Json& member : object.items) {
      const int size = Size(member, room);
      // A member of ordinary size is a row, and is not cut.
      least += size <= std::max(room / 4, kLeastShare) ? size : kLeastShare + to_.counter.Count(member.key);
      if (least > room) break;
      sizes.push_back(size);
    }
    std::vector<size_t> order(sizes.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](size_t i) { return sizes[i]; });
    Json cut = Json::Object();
    cut.items.resize(sizes.size());
    const int row_size = std::max(room / 4, kLeastShare);
    int remaining = static_cast<int>(sizes.size());
    for (const size_t i : order) {
      const int share = sizes[i] <= row_size ? sizes[i] : std::min(sizes[i], room / remaining);
      cut.items[i] = share == sizes[i] ? object.items[i] : Fit(object.items[i], share);
      room -= share;
      --remaining;
    }
    if (const size_t left = object.items.size() - sizes.size(); left > 0) {
      AddMarker(cut, absl::StrCat(left, " of ", object.items.size(), " fields"), to_.sequence);
    }
    return cut;
  }

  const Shortening& to_;
  // Fitting is tried several times, and each array is read once.
  mutable std::map<const Json*, std::vector<size_t>> orders_;
};

// A model copies the shape of its earlier calls, so what is left of a value has the type that it had.
class Masker {
 public:
  Masker(int64_t sequence, const TokenCounter& counter) : sequence_(sequence), counter_(counter) {}

  void Mask(Json& value, int room) const {
    if (counter_.Fits(value.is_string() ? value.text : value.Dump(), room)) return;
    if (value.is_string()) {
      // A patch still names its files.
      std::vector<absl::string_view> lines = PatchHeaders(value.text);
      const std::string marker = Marker(absl::StrCat(counter_.Count(value.text), " tokens"), sequence_);
      lines.emplace_back(marker);
      value.text = absl::StrJoin(lines, "\n");
    } else if (value.is_array()) {
      MaskRows(value, room);
    } else {
      for (Json& member : value.items) Mask(member, room);
    }
  }

  // Drops an object's last members.
  void KeepFirst(Json& object, int room) const {
    const size_t total = object.items.size();
    size_t kept = 0;
    while (kept < total &&
           (room -= counter_.Count(object.items[kept].key + object.items[kept].Dump()) + 2) > kMarkerTokens)
      ++kept;
    if (kept == total) return;
    object.items.resize(kept);
    AddMarker(object, absl::StrCat(total - kept, " of ", total, " fields"), sequence_);
  }

 private:
  // The marker is an item of its own among strings or objects. Among numbers there is no place for one, so they stay.
  void MaskRows(Json& array, int room) const {
    if (array.items.empty()) return;
    const Json::Type type = array.items.front().type;
    if (type != Json::Type::kString && type != Json::Type::kObject) {
      for (Json& row : array.items) Mask(row, room);
      return;
    }
    const size_t total = array.items.size();
    array.items.resize(1);
    Mask(array.items.front(), room / 2);
    if (total == 1) return;
    const std::string what = absl::StrCat(total - 1, " of ", total, " items");
    AddMarker(type == Json::Type::kObject ? array.items.emplace_back(Json::Object()) : array, what, sequence_);
  }

  const int64_t sequence_;
  const TokenCounter& counter_;
};

}  // namespace

std::string ShortenJson(const Json& json, const Shortening& to) {
  const Shortener shortener(to);
  for (int room = to.limit; room > kMarkerTokens;) {
    std::string text = shortener.Fit(json, room).Dump();
    const int tokens = to.counter.Count(text);
    if (tokens <= to.limit) return text;
    room = std::min(static_cast<int>(int64_t{room} * to.limit / tokens), room - (room / 20) - 1);
  }
  Json empty{.type = json.is_object() ? Json::Type::kObject : Json::Type::kArray};
  AddMarker(empty, absl::StrCat(json.items.size(), json.is_object() ? " fields" : " rows"), to.sequence);
  return empty.Dump();
}

bool HasAnyField(const Json& json, const std::vector<std::string>& paths) {
  const Projection projection = Project(json, paths);
  return projection.kept || !projection.dropped;
}

std::optional<Json> KeepFields(const Json& json, const std::vector<std::string>& paths, int64_t sequence) {
  Projection projection = Project(json, paths);
  if (!projection.kept || !projection.dropped) return std::nullopt;
  AddMarker(projection.json, "other fields", sequence);
  return std::move(projection.json);
}

std::string MaskArguments(const std::string& arguments, int64_t sequence, const TokenCounter& counter) {
  if (counter.Fits(arguments, kBulkyValue)) return arguments;
  Json json = Json::Parse(arguments).value_or(Json::Object());
  const std::string before = json.Dump();
  const Masker masker(sequence, counter);
  for (Json& value : json.items) masker.Mask(value, kBulkyValue);
  if (!counter.Fits(json.Dump(), kBulkyArguments)) masker.KeepFirst(json, kBulkyArguments);
  std::string masked = json.Dump();
  return masked == before ? arguments : masked;
}

}  // namespace contextd
