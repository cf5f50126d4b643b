// Debian's libsentencepiece exports an older protobuf of its own, and crashes a program that links the real one.

#include <unicode/normalizer2.h>
#include <unicode/uchar.h>

#include <algorithm>
#include <limits>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/unicode.h"
#include "retrieval/models/vocabulary.h"

namespace contextd {
namespace {

constexpr double kUnknownPenalty = 10;

// SentencePiece's "nmt_nfkc": invisible separators become spaces, other controls go, and the rest is NFKC.
std::string Normalise(absl::string_view text) {
  icu::UnicodeString kept;
  for (size_t at = 0; at < text.size();) {
    const auto character = static_cast<UChar32>(NextCharacter(text, at));
    if (u_isUWhiteSpace(character) != 0 || (character >= 0x200B && character <= 0x200F) || character == 0xFEFF ||
        character == 0xFFFD || character == 0x2581) {
      kept.append(u' ');
    } else if (u_charType(character) != U_CONTROL_CHAR) {
      kept.append(character);
    }
  }
  UErrorCode error = U_ZERO_ERROR;
  std::string normal;
  return icu::Normalizer2::getNFKCInstance(error)->normalize(kept, error).toUTF8String(normal);
}

class SentencePiece : public Vocabulary {
 public:
  absl::Status Read(const Json& tokenizer) {
    const std::vector<Json>& entries = tokenizer["model"]["vocab"].items;
    pieces_.reserve(entries.size());
    for (int id = 0; id < std::ssize(entries); ++id) {
      const std::vector<Json>& entry = entries[id].items;
      float score = 0;
      if (entry.size() != 2 || !absl::SimpleAtof(entry[1].text, &score))
        return Invalid("model.vocab[", id, "]: is not a piece and its score");
      pieces_[entry[0].text] = {id, score};
      longest_ = std::max(longest_, entry[0].text.size());
      lowest_ = std::min(lowest_, score);
    }
    for (const auto& [name, id] : {std::pair("<s>", &opening), {"</s>", &closing}, {"<unk>", &unknown}}) {
      const auto special = pieces_.extract(name);
      if (special.empty()) return Invalid("model.vocab: has no ", name);
      *id = special.mapped().id;
    }
    pieces_.erase("<pad>");
    pieces_.erase("<mask>");
    pair_gap = 2;
    second_segment = 0;
    return absl::OkStatus();
  }

  std::vector<int64_t> Encode(absl::string_view text) const override {
    std::vector<int64_t> ids;
    for (const absl::string_view word : absl::StrSplit(Normalise(text), ' ', absl::SkipEmpty())) {
      AddWord(absl::StrCat("▁", word), ids);
    }
    return ids;
  }

 private:
  struct Piece {
    int id = 0;
    float score = 0;
  };
  // The likeliest way to spell a word up to some byte.
  struct Path {
    double score = std::numeric_limits<double>::lowest();
    size_t last_start = 0;
    int64_t last_id = 0;
  };

  void AddWord(absl::string_view word, std::vector<int64_t>& ids) const {
    std::vector<Path> best(word.size() + 1);
    best[0].score = 0;
    for (size_t start = 0; start < word.size(); NextCharacter(word, start)) {
      for (size_t end = start; end < word.size() && end - start < longest_;) {
        const bool one_character = end == start;
        NextCharacter(word, end);
        const auto piece = pieces_.find(word.substr(start, end - start));
        const bool known = piece != pieces_.end();
        if (!known && !one_character) continue;
        const double score = best[start].score + (known ? piece->second.score : lowest_ - kUnknownPenalty);
        if (score > best[end].score) best[end] = {score, start, known ? piece->second.id : unknown};
      }
    }
    const size_t first = ids.size();
    for (size_t end = word.size(); end > 0; end = best[end].last_start) {
      const bool joins = best[end].last_id == unknown && ids.size() > first && ids.back() == unknown;
      if (!joins) ids.push_back(best[end].last_id);
    }
    std::reverse(ids.begin() + first, ids.end());
  }

  absl::flat_hash_map<std::string, Piece> pieces_;
  size_t longest_ = 0;
  float lowest_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Vocabulary>> ReadSentencePiece(const Json& tokenizer) {
  auto vocabulary = std::make_unique<SentencePiece>();
  RETURN_IF_ERROR(vocabulary->Read(tokenizer));
  return vocabulary;
}

}  // namespace contextd
