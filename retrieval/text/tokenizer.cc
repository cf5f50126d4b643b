#include "retrieval/text/tokenizer.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <queue>

#include "absl/functional/function_ref.h"
#include "absl/hash/hash.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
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

std::shared_ptr<pcre2_code> Compile(absl::string_view pattern) {
  // PCRE2's \s is not quite Unicode's White_Space.
  const std::string exact = absl::StrReplaceAll(pattern, {{R"(\s)", R"(\p{WSpace})"}, {R"(\S)", R"(\P{WSpace})"}});
  int error = 0;
  PCRE2_SIZE offset = 0;
  pcre2_code* code = pcre2_compile(reinterpret_cast<PCRE2_SPTR>(exact.data()), exact.size(),
                                   PCRE2_UTF | PCRE2_UCP | PCRE2_ANCHORED, &error, &offset, nullptr);
  if (code == nullptr) return nullptr;
  std::shared_ptr<pcre2_code> owned(code, pcre2_code_free);
  return pcre2_jit_compile(code, PCRE2_JIT_COMPLETE) == 0 ? owned : nullptr;
}

// One thread's state for matching.
class Matcher {
 public:
  // The limit on steps is lifted: these patterns backtrack over a run of characters once at most.
  Matcher() { pcre2_set_match_limit(context_.get(), std::numeric_limits<uint32_t>::max()); }

  size_t PieceEnd(const pcre2_code* code, absl::string_view text, size_t at) {
    const int found = pcre2_jit_match(code, reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), at, 0, data_.get(),
                                      context_.get());
    return found < 0 ? text.size() : pcre2_get_ovector_pointer(data_.get())[1];
  }

 private:
  std::shared_ptr<pcre2_match_data> data_{pcre2_match_data_create(1, nullptr), pcre2_match_data_free};
  std::shared_ptr<pcre2_match_context> context_{pcre2_match_context_create(nullptr), pcre2_match_context_free};
};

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

absl::StatusOr<std::unique_ptr<Tokenizer>> Tokenizer::Load(const std::filesystem::path& folder,
                                                           absl::string_view name) {
  if (name != "o200k_base" && name != "cl100k_base") {
    return Invalid("unknown tokenizer \"", name, "\"; use o200k_base or cl100k_base");
  }
  const std::filesystem::path path = folder / absl::StrCat(name, ".tiktoken");
  ASSIGN_OR_RETURN(const std::string file, ReadFile(path));
  std::unique_ptr<Tokenizer> tokenizer(new Tokenizer);
  RETURN_IF_ERROR(Within(path.string(), tokenizer->ReadRanks(file)));
  tokenizer->splitter_ = Compile(name == "o200k_base" ? kO200kPattern : kCl100kPattern);
  if (!tokenizer->splitter_) return absl::InternalError("counting tokens needs PCRE2 10.40 or later, with its JIT");
  tokenizer->remembered_ = std::vector<std::atomic<uint64_t>>(kRememberedSlots);
  return tokenizer;
}

absl::Status Tokenizer::ReadRanks(absl::string_view file) {
  vocabulary_.reserve(file.size());  // Never outgrown, so views into it stay valid.
  ranks_.reserve(std::ranges::count(file, '\n'));
  std::string token;
  for (const absl::string_view line : absl::StrSplit(file, '\n', absl::SkipEmpty())) {
    const std::pair<absl::string_view, absl::string_view> fields = absl::StrSplit(line, ' ');
    uint32_t rank = 0;
    if (!absl::Base64Unescape(fields.first, &token) || !absl::SimpleAtoi(fields.second, &rank)) {
      return absl::DataLossError("not a tiktoken vocabulary");
    }
    vocabulary_ += token;
    ranks_[absl::string_view(vocabulary_).substr(vocabulary_.size() - token.size())] = rank;
    longest_token_ = std::max(longest_token_, token.size());
  }
  return ranks_.empty() ? absl::DataLossError("the vocabulary is empty") : absl::OkStatus();
}

uint32_t Tokenizer::Rank(absl::string_view bytes) const {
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
  thread_local Matcher matcher;
  int count = 0;
  for (size_t at = 0; at < text.size() && count <= limit;) {
    const size_t end = matcher.PieceEnd(splitter_.get(), text, at);
    const absl::string_view piece = text.substr(at, end - at);
    if (piece.size() == 1 || ranks_.contains(piece)) {
      ++count;
    } else {
      count += piece.size() < kShortPiece ? MergeShort(piece) : MergeLong(piece);
    }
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
    return i + 1 < parts ? Rank(piece.substr(starts[i], starts[i + 2] - starts[i])) : kNoRank;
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

// The same merges, found through a heap. A part is named by its first byte, and no token is longer than 255 bytes.
int Tokenizer::MergeLong(absl::string_view piece) const {
  const size_t size = piece.size();
  std::vector<uint8_t> length(size, 1);
  std::vector<uint8_t> length_before(size, 1);
  std::vector<uint32_t> joined(size, kNoRank);
  std::priority_queue<uint64_t, std::vector<uint64_t>, std::greater<>> candidates;
  const auto consider = [&](size_t at) {
    const size_t next = at + length[at];
    joined[at] = next < size ? Rank(piece.substr(at, length[at] + length[next])) : kNoRank;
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
