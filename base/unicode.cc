#include "base/unicode.h"

#include <unicode/bytestream.h>
#include <unicode/normalizer2.h>
#include <unicode/translit.h>
#include <unicode/uchar.h>
#include <unicode/ustring.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "absl/synchronization/mutex.h"

namespace contextd {

bool IsUtf8(absl::string_view bytes) {
  if (std::reduce(bytes.begin(), bytes.end(), uint8_t{0}, std::bit_or<uint8_t>()) < 0x80) return true;
  // With no room for output, this only checks and counts.
  UErrorCode error = U_ZERO_ERROR;
  u_strFromUTF8(nullptr, 0, nullptr, bytes.data(), static_cast<int32_t>(bytes.size()), &error);
  return error != U_INVALID_CHAR_FOUND;
}

char32_t NextCharacter(absl::string_view text, size_t& at) {
  UChar32 character = 0;
  U8_NEXT_UNSAFE(text.data(), at, character);
  return character;
}

size_t CountCharacters(absl::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return !U8_IS_TRAIL(byte); });
}

size_t CharacterStart(absl::string_view text, size_t at) {
  if (at >= text.size()) return text.size();
  while (at > 0 && U8_IS_TRAIL(text[at])) --at;
  return at;
}

bool IsHan(char32_t character) {
  return character >= 0x3000 && u_hasBinaryProperty(static_cast<UChar32>(character), UCHAR_IDEOGRAPHIC) != 0;
}

bool HasHan(absl::string_view text) {
  for (size_t at = 0; at < text.size();) {
    if (IsHan(NextCharacter(text, at))) return true;
  }
  return false;
}

namespace {

std::string Normalize(absl::string_view text, const icu::Normalizer2* form(UErrorCode&)) {
  UErrorCode error = U_ZERO_ERROR;
  std::string normal;
  icu::StringByteSink<std::string> sink(&normal, static_cast<int32_t>(text.size()));
  form(error)->normalizeUTF8(0, {text.data(), static_cast<int32_t>(text.size())}, sink, nullptr, error);
  return normal;
}

}  // namespace

std::string Simplified(absl::string_view run) {
  thread_local absl::flat_hash_map<char32_t, std::string> known;
  static absl::Mutex mutex(absl::kConstInit);
  std::string simplified;
  for (size_t at = 0; at < run.size();) {
    const char32_t character = NextCharacter(run, at);
    const auto [spelling, is_new] = known.try_emplace(character);
    if (is_new) {
      UErrorCode error = U_ZERO_ERROR;
      const absl::MutexLock lock(&mutex);
      static const icu::Transliterator* const kRules =
          icu::Transliterator::createInstance("Hant-Hans", UTRANS_FORWARD, error);
      icu::UnicodeString text(static_cast<UChar32>(character));
      kRules->transliterate(text);
      text.toUTF8String(spelling->second);
    }
    simplified += spelling->second;
  }
  return simplified;
}

std::string Compose(absl::string_view text) { return Normalize(text, icu::Normalizer2::getNFCInstance); }

std::string FoldCase(absl::string_view text) { return Normalize(text, icu::Normalizer2::getNFKCCasefoldInstance); }

}  // namespace contextd
