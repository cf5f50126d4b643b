#include "memory/summary/select.h"

#include <cmath>
#include <numeric>

#include "absl/container/inlined_vector.h"

namespace contextd {
namespace {

// A speaker's label, the line's end and the mark of a gap.
constexpr int kLabelTokens = 4;
// Ballast is the lines that come in only because another needs them. That line loses this many points each time that
// they double its size.
constexpr double kBallast = 9;
constexpr int kUsualLine = 10;
// Where every message amends the one before, links are followed only this far. Otherwise the task could be kept only
// with the whole conversation.
constexpr int kMostSteps = 4;
constexpr int kStep = 2;
// Far above the usual scores, the bar comes down by this fraction of itself.
constexpr int kCoarse = 20;
constexpr size_t kUsuallyWanted = 32;

}  // namespace

Selection::Selection(absl::Span<const Line> lines, int64_t folded_through, absl::Span<const int> scores,
                     absl::Span<const int> sizes)
    : lines_(lines),
      folded_through_(folded_through),
      scores_(scores),
      sizes_(sizes),
      order_(lines.size()),
      states_(lines.size()) {
  by_id_.reserve(lines.size());
  for (size_t at = 0; at < lines.size(); ++at) by_id_.try_emplace(IdOf(lines[at]), at);
  std::iota(order_.rbegin(), order_.rend(), 0);
  std::ranges::stable_sort(order_, std::greater(), [&](size_t i) { return scores[i]; });
}

// The bar comes down step by step, and a line goes in once it clears the bar with the ballast that it needs.
void Selection::Fill(const Limits& limits) {
  if (order_.empty()) return;
  for (int bar = scores_[order_.front()];; bar = std::max(bar - std::max(kStep, bar / kCoarse), limits.least_score)) {
    for (const size_t i : order_) {
      if (scores_[i] < std::max(bar, limits.least_score)) break;
      const bool instructs = lines_[i].standing() || lines_[i].kind() == storage::LINE_KIND_INSTRUCTION;
      const int most = instructs ? limits.tokens : std::min(limits.tokens, limits.ordinary_tokens);
      if (states_[i].next_at > 0) TryToAdd(i, bar, most - tokens_, limits.result_tokens - result_tokens_);
    }
    if (bar <= limits.least_score) return;
  }
}

std::optional<size_t> Selection::Find(int64_t id) const {
  if (id / kPositions > folded_through_) return lines_.size();
  const auto found = by_id_.find(id);
  return found != by_id_.end() ? std::optional(found->second) : std::nullopt;
}

void Selection::TryToAdd(size_t line, int bar, int room, int result_room) {
  struct Wanted {
    size_t line = 0;
    // How many links to later messages lie between it and `line`.
    int steps = 0;
    bool only_as_next = false;
  };
  absl::InlinedVector<Wanted, kUsuallyWanted> wanted = {{line}};
  absl::InlinedVector<std::pair<size_t, State>, kUsuallyWanted> undo;
  int tokens = 0;
  int result_tokens = 0;
  int ballast = 0;
  bool complete = true;
  const auto want = [&](const Wanted& by, int64_t id, bool only_as_next) {
    const std::optional<size_t> at = Find(id);
    const int steps = by.steps + (id / kPositions > lines_[by.line].sequence() ? 1 : 0);
    // What is no longer stored was too far from the lines that were.
    complete &= at.has_value() || by.steps > 0;
    if (at && *at < lines_.size() && steps <= kMostSteps) wanted.push_back({*at, steps, only_as_next});
  };
  for (size_t taken = 0; taken < wanted.size() && complete && tokens <= room; ++taken) {
    const Wanted next = wanted[taken];
    State& state = states_[next.line];
    undo.emplace_back(next.line, state);
    if (state.needs_at == kNever) {
      tokens += sizes_[next.line] + (NeedsLabel(next.line) ? kLabelTokens : 0);
      result_tokens += IsResult(lines_[next.line]) ? sizes_[next.line] : 0;
      ballast += scores_[next.line] < bar ? sizes_[next.line] + kLabelTokens : 0;
    }
    if (next.steps < state.needs_at) {
      state.needs_at = next.steps;
      for (const int64_t id : lines_[next.line].needs()) want(next, id, /*only_as_next=*/false);
    }
    if (!next.only_as_next && next.steps < state.next_at) {
      state.next_at = next.steps;
      for (const int64_t id : lines_[next.line].next()) want(next, id, /*only_as_next=*/true);
    }
  }
  const double loss = kBallast * std::log2(1 + (static_cast<double>(ballast) / (sizes_[line] + kUsualLine)));
  if (complete && tokens <= room && result_tokens <= result_room && scores_[line] - loss >= bar) {
    tokens_ += tokens;
    result_tokens_ += result_tokens;
    return;
  }
  for (; !undo.empty(); undo.pop_back()) states_[undo.back().first] = undo.back().second;
}

bool Selection::NeedsLabel(size_t line) const {
  const auto joins = [&](size_t other) {
    return other < lines_.size() && states_[other].needs_at != kNever &&
           lines_[other].sequence() == lines_[line].sequence();
  };
  return sizes_[line] > 0 && !joins(line - 1) && !joins(line + 1);
}

std::vector<bool> Selection::Chosen() const {
  std::vector<bool> chosen;
  chosen.reserve(states_.size());
  for (const State& state : states_) chosen.push_back(state.needs_at != kNever);
  return chosen;
}

}  // namespace contextd
