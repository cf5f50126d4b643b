#pragma once

#include <cstddef>
#include <string>

#include "absl/strings/string_view.h"

// Everything here but IsUtf8 expects valid UTF-8.
namespace contextd {

bool IsUtf8(absl::string_view bytes);

// Returns the character at `at`, and moves `at` past it.
char32_t NextCharacter(absl::string_view text, size_t& at);

size_t CountCharacters(absl::string_view text);

// The nearest offset at or before `at` that is not inside a character.
size_t CharacterStart(absl::string_view text, size_t at);

// At most `bytes` from the start, in whole characters.
inline absl::string_view Prefix(absl::string_view text, size_t bytes) {
  return text.substr(0, CharacterStart(text, bytes));
}

bool IsHan(char32_t character);
bool HasHan(absl::string_view text);

// Each Traditional character of a run of Han becomes its Simplified one, so that the two scripts find each other.
std::string Simplified(absl::string_view run);

// Unicode's NFC.
std::string Compose(absl::string_view text);

// Folds case and compatibility forms, so that "ＡＢＣ" equals "abc".
std::string FoldCase(absl::string_view text);

}  // namespace contextd
