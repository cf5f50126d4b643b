#include "retrieval/text/byte_pairs.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <queue>

#include "absl/numeric/int128.h"
#include "base/fingerprint.h"
#include "base/widest.h"

namespace contextd {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr size_t kPlaceBits = 8;
constexpr size_t kShortPiece = 1 << kPlaceBits;
constexpr size_t kLanes = 8;
constexpr uint64_t kMultiplier = 0x9E3779B97F4A7C15;
constexpr uint32_t kNoJoin = BytePairs::kNoRank << kPlaceBits;

template <typename Word>
uint64_t Load(const char* bytes) {
  Word word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

// Of two bytes or more. `left` is 0 for a token.
uint64_t KeyOf(absl::string_view bytes, size_t left) {
  const size_t size = bytes.size();
  if (size >= sizeof(uint64_t)) return Fingerprint(bytes, left) | (uint64_t{1} << 63);
  const char* data = bytes.data();
  const uint64_t packed = size >= 4 ? Load<uint32_t>(data) | (Load<uint32_t>(data + size - 4) << (8 * (size - 4)))
                                    : Load<uint16_t>(data) | (Load<uint16_t>(data + size - 2) << (8 * (size - 2)));
  return packed | (uint64_t{size} << 56) | (uint64_t{left} << 59);
}

// Of a seam, this many bytes before it and after it are noted, where the token has them.
constexpr size_t kBeforeSeam = 2;
constexpr size_t kAfterSeam = 3;

bool StartsWideCharacter(char byte) { return static_cast<uint8_t>(byte) >= 0xE0; }

// The bytes around `at`, the first lowest, with zeros for those beyond `bytes`.
uint64_t Around(absl::string_view bytes, size_t at) {
  const char* seam = bytes.data() + at;
  if (at >= kBeforeSeam && at + kAfterSeam <= bytes.size())
    return Load<uint16_t>(seam - 2) | (Load<uint32_t>(seam - 1) << 8);
  uint64_t around = 0;
  const size_t before = std::min(at, kBeforeSeam);
  std::memcpy(&around, seam - before, before + std::min(bytes.size() - at, kAfterSeam));
  return around << (8 * (kBeforeSeam - before));
}

size_t SeamBit(uint64_t around) { return (around * kMultiplier) >> (64 - BytePairs::kSeamBits); }

// `count` is a multiple of kLanes.
CONTEXTD_WIDEST uint32_t Least(const uint32_t* values, size_t count) {
  uint32_t least = kNoJoin;
  for (size_t i = 0; i < count / kLanes * kLanes; ++i) least = std::min(least, values[i]);
  return least;
}

}  // namespace

size_t BytePairs::Mix::operator()(uint64_t key) const {
  const absl::uint128 product = absl::uint128(key) * kMultiplier;
  return absl::Uint128High64(product) ^ absl::Uint128Low64(product);
}

void BytePairs::AddToken(absl::string_view bytes, uint32_t rank) {
  if (bytes.size() >= 2) ranks_.emplace(KeyOf(bytes, 0), rank);
  if (bytes.size() == 2 && !has_merges_) first_ranks_[Load<uint16_t>(bytes.data())] = rank;
  for (size_t at = 1; at < bytes.size(); ++at) {
    if (!StartsWideCharacter(bytes[at])) continue;
    const size_t bit = SeamBit(Around(bytes, at));
    seams_[bit / 64] |= uint64_t{1} << (bit % 64);
  }
}

void BytePairs::AddMerge(absl::string_view bytes, size_t left, uint32_t rank) {
  if (!std::exchange(has_merges_, true)) std::ranges::fill(first_ranks_, kNoRank);
  ranks_[KeyOf(bytes, left)] = rank;
  if (bytes.size() == 2) first_ranks_[Load<uint16_t>(bytes.data())] = rank;
}

bool BytePairs::IsToken(absl::string_view bytes) const {
  return bytes.size() < 2 ? !bytes.empty() : ranks_.contains(KeyOf(bytes, 0));
}

inline uint32_t BytePairs::Rank(absl::string_view bytes, size_t left) const {
  const auto found = ranks_.find(KeyOf(bytes, has_merges_ ? left : 0));
  return found == ranks_.end() ? kNoRank : found->second;
}

// A token may start or end inside either character, so each shorter view of the seam is tried too.
inline bool BytePairs::MaySpan(absl::string_view piece, size_t at) const {
  const uint64_t around = Around(piece, at);
  const auto noted = [&](uint64_t mask) {
    const size_t bit = SeamBit(around & mask);
    return seams_[bit / 64] >> (bit % 64);
  };
  return ((noted(0xFFFFFFFFFF) | noted(0xFFFFFFFF) | noted(0xFFFFFF) | noted(0xFFFFFFFF00) | noted(0xFFFFFF00) |
           noted(0xFFFF00)) &
          1) != 0;
}

int BytePairs::Count(absl::string_view piece) const {
  int parts = 0;
  size_t start = 0;
  for (size_t at = 1; at < piece.size(); ++at) {
    if (!StartsWideCharacter(piece[at]) || MaySpan(piece, at)) continue;
    parts += CountRun(piece.substr(start, at - start));
    start = at;
  }
  return parts + CountRun(piece.substr(start));
}

int BytePairs::CountRun(absl::string_view run) const {
  if (run.size() < 2) return static_cast<int>(run.size());
  const uint64_t key = KeyOf(run, 0);
  if (!has_merges_ && ranks_.contains(key)) return 1;
  if (run.size() >= kShortPiece) return CountLong(run);
  const uint64_t hash = Mix()(key) >> kPlaceBits;
  std::atomic<uint64_t>& slot = counted_[hash % kCountedSlots];
  const uint64_t known = slot.load(std::memory_order_relaxed);
  if (known >> kPlaceBits == hash) return static_cast<int>(known % kShortPiece);
  const int count = CountShort(run);
  slot.store((hash << kPlaceBits) | count, std::memory_order_relaxed);
  return count;
}

// A part is named by its first byte. Its join with the next holds the rank above that name, so the least is the one.
int BytePairs::CountShort(absl::string_view piece) const {
  const size_t size = piece.size();
  const size_t padded = (size + kLanes - 1) / kLanes * kLanes;
  std::array<uint32_t, kShortPiece> joins;
  std::array<uint8_t, kShortPiece> next;
  std::array<uint8_t, kShortPiece> previous;
  for (size_t at = 0; at < padded; ++at) {
    joins[at] = at + 1 < size ? (first_ranks_[Load<uint16_t>(piece.data() + at)] << kPlaceBits) | at : kNoJoin;
    next[at] = at + 1;
    previous[at] = at - 1;
  }
  const auto consider = [&](size_t at) {
    const size_t middle = next[at];
    joins[at] =
        middle < size ? (Rank({piece.data() + at, next[middle] - at}, middle - at) << kPlaceBits) | at : kNoJoin;
  };
  for (int parts = static_cast<int>(size);; --parts) {
    const uint32_t best = Least(joins.data(), padded);
    if (best == kNoJoin) return parts;
    const size_t at = best % kShortPiece;
    joins[next[at]] = kNoJoin;
    next[at] = next[next[at]];
    previous[next[at]] = at;
    consider(at);
    if (at > 0) consider(previous[at]);
  }
}

// The same merges, found through a heap. A part is named by its first byte.
int BytePairs::CountLong(absl::string_view piece) const {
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

}  // namespace contextd
