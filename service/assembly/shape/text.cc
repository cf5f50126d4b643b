#include "service/assembly/shape/text.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/ascii.h"
#include "base/unicode.h"
#include "retrieval/index/hit.h"
#include "retrieval/text/cues.h"
#include "retrieval/text/marker.h"
#include "retrieval/text/sentences.h"
#include "retrieval/text/terms.h"

namespace contextd {
namespace {

constexpr int kMarkerTokens = 20;
constexpr int kLongestErrorLine = 100;

// Counts do not add up exactly across joins, so this asks `attempt` for less until its result fits.
std::string Refit(const Shortening& to, absl::FunctionRef<std::string(int room)> attempt) {
  for (int room = to.limit - kMarkerTokens;;) {
    std::string text = attempt(std::max(room, 0));
    const int excess = to.counter.Count(text) - to.limit;
    if (excess <= 0 || room <= 0) return text;
    room -= std::max(excess, room / 20);
  }
}

std::string LinesMarker(size_t first, size_t last, size_t total, int64_t sequence) {
  return Marker(absl::StrCat("lines ", first + 1, "-", last + 1, " of ", total), sequence);
}

// Takes lines from `at` in steps of `step` while they fit. Returns where it stopped.
int64_t TakeLines(const std::vector<absl::string_view>& lines, int64_t at, int64_t end, int step, int& room,
                  const TokenCounter& counter) {
  for (; at != end && counter.Fits(lines[at], room - 1); at += step) room -= counter.Count(lines[at]) + 1;
  return at;
}

std::string LogWithin(const std::vector<absl::string_view>& lines, const std::vector<int64_t>& errors, int room,
                      const Shortening& to) {
  const int64_t total = std::ssize(lines);
  std::vector<std::pair<int64_t, absl::string_view>> kept;
  int error_room = room / 2;
  for (const int64_t at : errors) {
    const absl::string_view line = to.counter.Head(lines[at], kLongestErrorLine);
    const int cost = to.counter.Count(line) + kMarkerTokens;
    if (cost > error_room) break;
    error_room -= cost;
    room -= cost;
    kept.emplace_back(at, line);
  }
  int half = room / 2;
  const int64_t tail = TakeLines(lines, total - 1, -1, -1, half, to.counter) + 1;
  half += room / 2;
  const int64_t head = TakeLines(lines, 0, tail, 1, half, to.counter);
  std::erase_if(kept, [&](const auto& line) { return line.first < head || line.first >= tail; });
  for (int64_t at = 0; at < head; ++at) kept.emplace_back(at, lines[at]);
  for (int64_t at = tail; at < total; ++at) kept.emplace_back(at, lines[at]);
  // A line too long to take whole would leave the room unused.
  if (head < tail && half > room / 4 &&
      std::ranges::count(kept, head, [](const auto& line) { return line.first; }) == 0) {
    kept.emplace_back(head, to.counter.Head(lines[head], half));
  }
  std::ranges::sort(kept);

  std::string text;
  int64_t next = 0;
  for (const auto& [at, line] : kept) {
    if (at > next) absl::StrAppend(&text, LinesMarker(next, at - 1, total, to.sequence), "\n");
    absl::StrAppend(&text, line, line.size() < lines[at].size() ? Marker("rest of line", to.sequence) : "", "\n");
    next = at + 1;
  }
  if (next < total) text += LinesMarker(next, total - 1, total, to.sequence);
  return text;
}

}  // namespace

std::vector<size_t> AskedAbout(absl::Span<const absl::string_view> texts, absl::string_view request) {
  constexpr size_t kMostRead = 50'000;
  constexpr size_t kBytesRead = 1000;
  constexpr size_t kMostFound = 200;
  constexpr size_t kCommon = 3;
  const std::vector<Term> asked = Distinct(Terms(request));
  if (asked.empty()) return {};
  texts = texts.subspan(0, kMostRead);
  std::vector<std::vector<int64_t>> holders(asked.size());
  for (int64_t at = 0; at < std::ssize(texts); ++at) {
    for (const Term term : Distinct(Terms(Prefix(texts[at], kBytesRead)))) {
      if (const auto found = std::ranges::lower_bound(asked, term); found != asked.end() && *found == term)
        holders[found - asked.begin()].push_back(at);
    }
  }
  std::map<int64_t, float> scores;
  for (const std::vector<int64_t>& places : holders) {
    if (places.size() * kCommon > texts.size()) continue;
    for (const int64_t at : places)
      scores[at] += std::log(static_cast<float>(texts.size()) / static_cast<float>(places.size()));
  }
  std::vector<Scored> found;
  found.reserve(scores.size());
  for (const auto& [at, score] : scores) found.push_back({-at, score});
  KeepBest(found, kMostFound);
  std::vector<size_t> places(found.size());
  std::ranges::transform(found, places.begin(), [](const Scored& each) { return -each.id; });
  return places;
}

std::string ShortenProse(absl::string_view text, const Shortening& to) {
  return Refit(to, [&](int room) {
    const absl::string_view head = to.counter.Head(text, room - (room / 3));
    const absl::string_view tail = to.counter.Tail(text.substr(head.size()), room / 3);
    const size_t cut = CountCharacters(text.substr(head.size(), text.size() - head.size() - tail.size()));
    return absl::StrCat(head, Marker(absl::StrCat(cut, " characters"), to.sequence), tail);
  });
}

std::string ShortenDocument(absl::string_view text, const Shortening& to) {
  constexpr int kPassage = 90;
  constexpr absl::string_view kNote =
      "[This message is too long for the context window. Only its start, its end and the passages that the latest "
      "request asks about are shown.]\n";
  const std::vector<absl::string_view> passages = Chunks(text, kPassage, to.counter);
  std::vector<size_t> order;
  for (const size_t at : AskedAbout(passages, to.request)) order.insert(order.end(), {at, at + 1, at - 1});
  // The best few come first, and then the ends have their turn.
  constexpr size_t kBest = 15;
  order.insert(order.begin() + static_cast<ptrdiff_t>(std::min(order.size(), kBest)), {0, passages.size() - 1});
  for (size_t at = 0; at < passages.size(); ++at)
    order.push_back(at % 3 == 2 ? passages.size() - 1 - (at / 3) : at - (at / 3));
  return Refit(to, [&](int room) {
    room -= to.counter.Count(kNote);
    std::set<size_t> kept;
    for (const size_t at : order) {
      if (at >= passages.size() || kept.contains(at)) continue;
      room -= to.counter.Count(passages[at]) + (kept.contains(at - 1) || kept.contains(at + 1) ? 1 : kMarkerTokens);
      if (room < 0) break;
      kept.insert(at);
    }
    if (kept.empty()) return ShortenProse(text, to);
    std::string shown(kNote);
    const char* from = text.data();
    const auto skip_to = [&](const char* next) {
      const absl::string_view gap(from, next - from);
      const bool blank = absl::StripAsciiWhitespace(gap).empty();
      absl::StrAppend(
          &shown,
          blank ? gap
                : absl::StrCat("\n", Marker(absl::StrCat(CountCharacters(gap), " characters"), to.sequence), "\n"));
    };
    for (const size_t at : kept) {
      skip_to(passages[at].data());
      absl::StrAppend(&shown, passages[at]);
      from = passages[at].data() + passages[at].size();
    }
    skip_to(text.data() + text.size());
    return shown;
  });
}

std::string ShortenLog(absl::string_view text, const Shortening& to) {
  const std::vector<absl::string_view> lines = Lines(text);
  if (lines.size() < 3) return ShortenProse(text, to);
  // The first errors are the cause and the last the outcome, so they are taken from both ends in turn.
  std::vector<int64_t> found;
  for (int64_t at = 0; at < std::ssize(lines); ++at) {
    if (!lines[at].empty() && HasCue(lines[at], Cue::kErrorLine)) found.push_back(at);
  }
  std::vector<int64_t> errors(found.size());
  for (size_t i = 0; i < found.size(); ++i) errors[i] = found[i % 2 == 0 ? i / 2 : found.size() - 1 - (i / 2)];
  // A few of the lines that the request asks about come after the first error and the last.
  constexpr size_t kMostAsked = 8;
  std::vector<size_t> asked = AskedAbout(lines, to.request);
  std::erase_if(asked, [&](size_t at) { return std::ranges::binary_search(found, static_cast<int64_t>(at)); });
  asked.resize(std::min(asked.size(), kMostAsked));
  errors.insert(errors.begin() + std::min<ptrdiff_t>(2, std::ssize(errors)), asked.begin(), asked.end());
  return Refit(to, [&](int room) { return LogWithin(lines, errors, room, to); });
}

std::string FirstPage(absl::string_view text, const Shortening& to) {
  const size_t total = Lines(text).size();
  return Refit(to, [&](int room) {
    const absl::string_view head = to.counter.Head(text, room);
    const absl::string_view page = head.substr(0, head.rfind('\n') + 1);
    if (page.empty()) return absl::StrCat(head, Marker(absl::StrCat("the rest of ", total, " lines"), to.sequence));
    return absl::StrCat(page, LinesMarker(std::ranges::count(page, '\n'), total - 1, total, to.sequence));
  });
}

}  // namespace contextd
