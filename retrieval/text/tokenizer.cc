#include "retrieval/text/tokenizer.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/hash/hash.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/status.h"
#include "base/unicode.h"

namespace contextd {
namespace {

constexpr size_t kRememberedSlots = 1 << 16;
constexpr size_t kRememberFromBytes = 128;
// No language has a longer run without a break. One is counted in blocks, which may add a token or two for each.
constexpr size_t kLongestPiece = 32 << 10;
constexpr size_t kBlock = 3 << 10;
constexpr uint64_t kCountMask = (1 << 22) - 1;

// How each encoding splits text before merging. These are part of the encodings' definitions.
constexpr absl::string_view kO200kPattern =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
// Tried first, because Unicode's classes are slow: an ASCII word or run of punctuation that kO200kPattern would match.
constexpr absl::string_view kO200kShortcuts = R"([\t -/:-@\[-`{-~]?+[A-Z]*+[a-z]++(?=[\0-&(-\x7f])|)"
                                              R"([ -/:-@\[-`{-~][!-/:-@\[-`{-~]++(?=[0-9A-Za-z \t\r\n])[\r\n/]*|)";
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
  // Past a long run, the last few tokens are not worth reading it again and again.
  while (high - low > (low > 8 * guess && low > kLongestPiece ? low / 64 : 1)) {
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
                   Splitter::Compile(name == "o200k_base" ? absl::StrCat(kO200kShortcuts, kO200kPattern)
                                                          : std::string(kCl100kPattern),
                                     Splitter::Coverage::kGapless));
  return tokenizer;
}

absl::Status Tokenizer::ReadRanks(absl::string_view file) {
  pairs_.Reserve(std::ranges::count(file, '\n'));
  std::string token;
  for (const absl::string_view line : absl::StrSplit(file, '\n', absl::SkipEmpty())) {
    const std::pair<absl::string_view, absl::string_view> fields = absl::StrSplit(line, ' ');
    uint32_t rank = 0;
    if (!absl::Base64Unescape(fields.first, &token) || !absl::SimpleAtoi(fields.second, &rank) ||
        rank >= BytePairs::kNoRank) {
      return absl::DataLossError("not a tiktoken vocabulary");
    }
    AddToken(token, rank);
  }
  return longest_token_ == 0 ? absl::DataLossError("the vocabulary is empty") : absl::OkStatus();
}

void Tokenizer::AddToken(absl::string_view bytes, uint32_t rank) {
  longest_token_ = std::max(longest_token_, bytes.size());
  pairs_.AddToken(bytes, rank);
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

// A run of one character is the same few blocks over and over.
int Tokenizer::CountInBlocks(absl::string_view piece, int limit) const {
  absl::flat_hash_map<absl::string_view, int> counted;
  int count = 0;
  while (!piece.empty() && count <= limit) {
    const absl::string_view block = piece.substr(0, kBlock);
    piece.remove_prefix(block.size());
    const auto [known, is_new] = counted.try_emplace(block);
    if (is_new) known->second = pairs_.Count(block);
    count += known->second;
  }
  return count;
}

// Each splitter cuts the pieces of the one before into its matches and what lies between them.
int Tokenizer::CountPieces(absl::string_view text, size_t splitter, int limit) const {
  if (splitter == splitters_.size() && text.size() > kLongestPiece) return CountInBlocks(text, limit);
  if (splitter == splitters_.size()) return takes_whole_ && pairs_.IsToken(text) ? 1 : pairs_.Count(text);
  int count = 0;
  for (size_t at = 0; at < text.size() && count <= limit;) {
    const auto [start, end] = splitters_[splitter].Find(text, at);
    if (start > at) count += CountPieces(text.substr(at, start - at), splitter + 1, limit - count);
    count += CountPieces(text.substr(start, end - start), splitter + 1, limit - count);
    at = end;
  }
  return count;
}

int TokenCounter::Count(absl::string_view text) const { return Scaled(tokenizer_->Count(text)); }

int TokenCounter::Scaled(int tokens) const { return static_cast<int>(std::ceil(tokens * scale_)); }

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
