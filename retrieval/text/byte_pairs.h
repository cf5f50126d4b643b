#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"

namespace contextd {

// Byte-pair encoding: joins the neighbours whose union has the lowest rank, leftmost first, until none has one.
class BytePairs {
 public:
  // Every rank is below this, and no token is longer than 64 KB.
  static constexpr uint32_t kNoRank = (1 << 23) - 1;
  static constexpr int kSeamBits = 21;

  // By default any two parts whose union is a token may be joined, at that token's rank. Then the joins of a token's
  // own bytes must lead to it, as they do in a trained vocabulary.
  void AddToken(absl::string_view bytes, uint32_t rank);
  // Once there are merges, only they may. This one joins the first `left` of `bytes` to the rest.
  void AddMerge(absl::string_view bytes, size_t left, uint32_t rank);
  void Reserve(size_t entries) { ranks_.reserve(entries); }

  bool IsToken(absl::string_view bytes) const;
  // The parts that are left of `piece`, in O(n log n).
  int Count(absl::string_view piece) const;

 private:
  static constexpr size_t kCountedSlots = 1 << 16;

  struct Mix {
    size_t operator()(uint64_t key) const;
  };

  uint32_t Rank(absl::string_view bytes, size_t left) const;
  bool MaySpan(absl::string_view piece, size_t at) const;
  int CountRun(absl::string_view run) const;
  int CountShort(absl::string_view piece) const;
  int CountLong(absl::string_view piece) const;

  // By a key that holds short bytes themselves, and a 63-bit hash of longer ones.
  absl::flat_hash_map<uint64_t, uint32_t, Mix> ranks_;
  // Those of two single bytes, which every piece starts from.
  std::vector<uint32_t> first_ranks_ = std::vector<uint32_t>(1 << 16, kNoRank);
  // A bit for the bytes either side of each seam, which is a place inside a token where a character of three bytes or
  // more starts. No join crosses any other such place, so Chinese is counted a word or two at a time.
  std::vector<uint64_t> seams_ = std::vector<uint64_t>((1 << kSeamBits) / 64);
  bool has_merges_ = false;
  // A text repeats its rare words and its names. Each slot holds the hash of a short run, above its count.
  mutable std::vector<std::atomic<uint64_t>> counted_ = std::vector<std::atomic<uint64_t>>(kCountedSlots);
};

// A tokenizer.json writes a printable Latin-1 byte as itself, and the others as the characters from U+0100 on. Empty
// for a token that is not spelled so.
std::string BytesOf(absl::string_view token);

}  // namespace contextd
