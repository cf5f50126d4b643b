#include <unicode/normalizer2.h>
#include <unicode/uchar.h>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "base/json.h"
#include "base/status.h"
#include "base/unicode.h"
#include "retrieval/models/vocabulary.h"

namespace contextd {
namespace {

constexpr size_t kLongestWord = 100;

bool StandsAlone(UChar32 character) {
  if (character < 0x80) return absl::ascii_ispunct(character);
  return u_ispunct(character) != 0 || (character >= 0x3400 && IsHan(character));
}

class WordPiece : public Vocabulary {
 public:
  absl::Status Read(const Json& tokenizer) {
    for (const Json& entry : tokenizer["model"]["vocab"].items) ids_[entry.key] = entry.AsInteger().value_or(0);
    if (!ids_.contains("[CLS]") || !ids_.contains("[SEP]") || !ids_.contains("[UNK]")) {
      return Invalid("the vocabulary is neither WordPiece nor SentencePiece (Unigram)");
    }
    opening = ids_["[CLS]"];
    closing = ids_["[SEP]"];
    unknown = ids_["[UNK]"];
    lowercase_ = tokenizer["normalizer"]["lowercase"].text == "true";
    return absl::OkStatus();
  }

  std::vector<int64_t> Encode(absl::string_view text) const override;

 private:
  void AddWord(absl::string_view word, std::vector<int64_t>& ids) const;

  absl::flat_hash_map<std::string, int64_t> ids_;
  bool lowercase_ = false;
};

std::vector<int64_t> WordPiece::Encode(absl::string_view text) const {
  icu::UnicodeString characters = icu::UnicodeString::fromUTF8({text.data(), static_cast<int32_t>(text.size())});
  UErrorCode error = U_ZERO_ERROR;
  if (lowercase_) characters = icu::Normalizer2::getNFDInstance(error)->normalize(characters, error);
  std::vector<int64_t> ids;
  icu::UnicodeString word;
  const auto end_word = [&] {
    std::string bytes;
    AddWord(word.toUTF8String(bytes), ids);
    word.remove();
  };
  for (int32_t at = 0; at < characters.length(); at = characters.moveIndex32(at, 1)) {
    const UChar32 character = characters.char32At(at);
    const uint32_t category = U_GET_GC_MASK(character);
    if (u_isUWhiteSpace(character) != 0) {
      end_word();
    } else if (StandsAlone(character)) {
      end_word();
      word.append(character);
      end_word();
    } else if ((category & U_GC_C_MASK) == 0 && character != 0xFFFD && !(lowercase_ && category == U_GC_MN_MASK)) {
      word.append(lowercase_ ? u_tolower(character) : character);
    }
  }
  end_word();
  return ids;
}

void WordPiece::AddWord(absl::string_view word, std::vector<int64_t>& ids) const {
  const size_t before = ids.size();
  const bool too_long = CountCharacters(word) > kLongestWord;
  for (size_t start = 0; start < word.size();) {
    std::string piece = absl::StrCat(start == 0 ? "" : "##", too_long ? "" : word.substr(start));
    const size_t mark = start == 0 ? 0 : 2;
    while (piece.size() > mark && !ids_.contains(piece)) piece.resize(CharacterStart(piece, piece.size() - 1));
    if (piece.size() == mark) {
      ids.resize(before);
      ids.push_back(unknown);
      return;
    }
    ids.push_back(ids_.at(piece));
    start += piece.size() - mark;
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Vocabulary>> ReadWordPiece(const Json& tokenizer) {
  auto vocabulary = std::make_unique<WordPiece>();
  RETURN_IF_ERROR(vocabulary->Read(tokenizer));
  return vocabulary;
}

}  // namespace contextd
