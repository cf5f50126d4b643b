#include "retrieval/text/tokenizer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <queue>

#include "absl/functional/function_ref.h"
#include "absl/hash/hash.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "retrieval/base/files.h"
#include "retrieval/base/status.h"
#include "retrieval/text/unicode.h"

namespace contextd {
namespace {

constexpr uint32_t kNoRank = std::numeric_limits<uint32_t>::max();
constexpr size_t kShortPiece = 64;
constexpr size_t kRememberedSlots = 1 << 16;
constexpr size_t kRememberFromBytes = 128;
constexpr uint64_t kCountMask = (1 << 22) - 1;

// How each encoding splits text before merging. These are part of the encodings' definitions.
constexpr absl::string_view kO200kPattern =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr absl::string_view kCl100kPattern =
    R"('(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+| ?[^\s\p{L}\p{N}]++[\r\n]*+)"
    R"(|\s++\z|\s*[\r\n]|\s+(?!\S)|\s)";

// The largest size up to `most` that fits, found from below so that the work follows the answer.
size_t LargestFitting(size_t most, size_t guess, absl::FunctionRef<bool(size_t)> fits) {
  size_t low = 0;
  size_t high = std::min(most, guess);
  while (fits(high)) {
    if (high == most) return most;
    low = high;
    high = std::min(most, high * 2);
  }
  while (high - low > 1) {
    const size_t middle = low + ((high - low) / 2);
    (fits(middle) ? low : high) = middle;
  }
  return low;
}

}  // namespace

Tokenizer::Tokenizer() : remembered_(kRememberedSlots) {}

absl::StatusOr<std::unique_ptr<Tokenizer>> Tokenizer::Load(const std::filesystem::path& folder,
                                                           absl::string_view name) {
  if (name != "o200k_base" && name != "cl100k_base") {
    return Invalid("unknown tokenizer \"", name, "\"; use o200k_base or cl100k_base");
  }
  const std::filesystem::path path = folder / absl::StrCat(name, ".tiktoken");
  ASSIGN_OR_RETURN(const std::string file, ReadFile(path));
  std::unique_ptr<Tokenizer> tokenizer(new Tokenizer);
  RETURN_IF_ERROR(Within(path.string(), tokenizer->ReadRanks(file)));
  ASSIGN_OR_RETURN(tokenizer->splitters_.emplace_back(),
                   Splitter::Compile(name == "o200k_base" ? kO200kPattern : kCl100kPattern, true));
  return tokenizer;
}

absl::Status Tokenizer::ReadRanks(absl::string_view file) {
  vocabulary_.reserve(file.size());
  ranks_.reserve(std::ranges::count(file, '\n'));
  std::string token;
  for (const absl::string_view line : absl::StrSplit(file, '\n', absl::SkipEmpty())) {
    const std::pair<absl::string_view, absl::string_view> fields = absl::StrSplit(line, ' ');
    uint32_t rank = 0;
    if (!absl::Base64Unescape(fields.first, &token) || !absl::SimpleAtoi(fields.second, &rank)) {
      return absl::DataLossError("not a tiktoken vocabulary");
    }
    AddToken(token, rank);
  }
  return ranks_.empty() ? absl::DataLossError("the vocabulary is empty") : absl::OkStatus();
}

absl::string_view Tokenizer::AddToken(absl::string_view bytes, uint32_t rank) {
  vocabulary_.append(bytes.data(), bytes.size());
  longest_token_ = std::max(longest_token_, bytes.size());
  return ranks_.emplace(absl::string_view(vocabulary_).substr(vocabulary_.size() - bytes.size()), rank).first->first;
}

uint32_t Tokenizer::Rank(absl::string_view bytes, size_t left) const {
  if (!merges_.empty()) {
    const auto merge = merges_.find({bytes, left});
    return merge == merges_.end() ? kNoRank : merge->second;
  }
  const auto found = ranks_.find(bytes);
  return found == ranks_.end() ? kNoRank : found->second;
}

int Tokenizer::Count(absl::string_view text) const {
  constexpr int kAll = std::numeric_limits<int>::max();
  if (text.size() < kRememberFromBytes) return CountUpTo(text, kAll);
  const uint64_t hash = absl::Hash<absl::string_view>()(text);
  std::atomic<uint64_t>& slot = remembered_[hash % kRememberedSlots];
  const uint64_t known = slot.load(std::memory_order_relaxed);
  if ((known & ~kCountMask) == (hash & ~kCountMask)) return static_cast<int>(known & kCountMask);
  const int count = CountUpTo(text, kAll);
  if (std::cmp_less_equal(count, kCountMask)) slot.store((hash & ~kCountMask) | count, std::memory_order_relaxed);
  return count;
}

bool Tokenizer::Fits(absl::string_view text, int limit) const {
  if (std::cmp_less_equal(text.size(), limit)) return true;
  return limit > 0 && text.size() <= limit * longest_token_ && CountUpTo(text, limit) <= limit;
}

int Tokenizer::CountUpTo(absl::string_view text, int limit) const {
  std::string composed;
  if (composes_) text = composed = Compose(text);
  if (!added_tokens_) return CountPieces(text, 0, limit);
  int count = 0;
  for (size_t at = 0; at < text.size() && count <= limit;) {
    const auto [start, end] = added_tokens_->Find(text, at);
    count += CountPieces(text.substr(at, start - at), 0, limit - count) + (end > start ? 1 : 0);
    at = end;
  }
  return count;
}

// Each splitter cuts the pieces of the one before into its matches and what lies between them.
int Tokenizer::CountPieces(absl::string_view text, size_t splitter, int limit) const {
  if (splitter == splitters_.size()) {
    if (text.size() <= 1) return static_cast<int>(text.size());
    if (takes_whole_ && ranks_.contains(text)) return 1;
    return text.size() < kShortPiece ? MergeShort(text) : MergeLong(text);
  }
  int count = 0;
  for (size_t at = 0; at < text.size() && count <= limit;) {
    const auto [start, end] = splitters_[splitter].Find(text, at);
    if (start > at) count += CountPieces(text.substr(at, start - at), splitter + 1, limit - count);
    count += CountPieces(text.substr(start, end - start), splitter + 1, limit - count);
    at = end;
  }
  return count;
}

// Byte-pair encoding joins the neighbours whose union has the lowest rank, leftmost first, until none has one.
int Tokenizer::MergeShort(absl::string_view piece) const {
  std::array<uint8_t, kShortPiece + 1> starts;  // Of each part, then the piece's end.
  std::array<uint32_t, kShortPiece> joined;     // The rank of each part joined to the next.
  size_t parts = piece.size();
  const auto rank_at = [&](size_t i) {
    return i + 1 < parts ? Rank(piece.substr(starts[i], starts[i + 2] - starts[i]), starts[i + 1] - starts[i])
                         : kNoRank;
  };
  for (size_t i = 0; i <= parts; ++i) starts[i] = i;
  for (size_t i = 0; i < parts; ++i) joined[i] = rank_at(i);
  while (true) {
    const size_t best = std::min_element(joined.begin(), joined.begin() + parts) - joined.begin();
    if (joined[best] == kNoRank) return static_cast<int>(parts);
    std::copy(starts.begin() + best + 2, starts.begin() + parts + 1, starts.begin() + best + 1);
    std::copy(joined.begin() + best + 2, joined.begin() + parts, joined.begin() + best + 1);
    --parts;
    joined[best] = rank_at(best);
    if (best > 0) joined[best - 1] = rank_at(best - 1);
  }
}

// The same merges, found through a heap. A part is named by its first byte, and no token is longer than 64 KB.
int Tokenizer::MergeLong(absl::string_view piece) const {
  const size_t size = piece.size();
  std::vector<uint16_t> length(size, 1);
  std::vector<uint16_t> length_before(size, 1);
  std::vector<uint32_t> joined(size, kNoRank);
  std::priority_queue<uint64_t, std::vector<uint64_t>, std::greater<>> candidates;
  const auto consider = [&](size_t at) {
    const size_t next = at + length[at];
    joined[at] = next < size ? Rank(piece.substr(at, length[at] + length[next]), length[at]) : kNoRank;
    if (joined[at] != kNoRank) candidates.push((uint64_t{joined[at]} << 32) | at);
  };
  for (size_t at = 0; at < size; ++at) consider(at);
  int parts = static_cast<int>(size);
  while (!candidates.empty()) {
    const size_t at = static_cast<uint32_t>(candidates.top());
    const bool stale = joined[at] != candidates.top() >> 32;
    candidates.pop();
    if (stale) continue;
    const size_t next = at + length[at];
    joined[next] = kNoRank;
    length[at] += length[next];
    if (at + length[at] < size) length_before[at + length[at]] = length[at];
    --parts;
    consider(at);
    if (at > 0) consider(at - length_before[at]);
  }
  return parts;
}

int TokenCounter::Count(absl::string_view text) const {
  return static_cast<int>(std::ceil(tokenizer_->Count(text) * scale_));
}

bool TokenCounter::Fits(absl::string_view text, int limit) const {
  return tokenizer_->Fits(text, static_cast<int>(std::floor(limit / scale_)));
}

absl::string_view TokenCounter::Head(absl::string_view text, int limit) const {
  if (limit <= 0) return {};
  return Prefix(text, LargestFitting(text.size(), size_t{4} * limit,
                                     [&](size_t bytes) { return Fits(Prefix(text, bytes), limit); }));
}

absl::string_view TokenCounter::Tail(absl::string_view text, int limit) const {
  if (limit <= 0) return {};
  const auto suffix = [&](size_t bytes) { return text.substr(CharacterStart(text, text.size() - bytes)); };
  return suffix(
      LargestFitting(text.size(), size_t{4} * limit, [&](size_t bytes) { return Fits(suffix(bytes), limit); }));
}

}  // namespace contextd
