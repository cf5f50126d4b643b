#include "memory/summary/quote/origin.h"

#include "base/matches.h"
#include "base/unicode.h"
#include "re2/re2.h"

namespace contextd {

bool IsProse(absl::string_view text) {
  constexpr size_t kBytesRead = 4000;
  constexpr size_t kBytesPerSentence = 450;
  static const LazyRE2 kStop = {R"([\pL)`*] ?[.!?](?:[\s<]|$)|[。！？])"};
  static const LazyRE2 kListing = {R"((?m)^ *\d+(?:→|\t).*\n *\d+(?:→|\t))"};
  text = Prefix(text, kBytesRead);
  size_t sentences = 0;
  for (re2::StringPiece rest(text.data(), text.size()); RE2::FindAndConsume(&rest, *kStop);) ++sentences;
  return sentences * kBytesPerSentence >= text.size() && !Matches(text, kListing);
}

bool SpeaksForUser(absl::string_view result) {
  constexpr size_t kOpening = 80;
  static const LazyRE2 kUser = {
      R"(^(?:\pL[\pL ,'’:]*\b(?i:the user)[ :'’]|User (?:has |\pL+ed\b)|\p{Han}{0,6}用户\p{Han}))"};
  static const LazyRE2 kOpens = {R"(^The user[ '’])"};
  result = Prefix(result, kOpening);
  return Matches(result, kOpens) || Matches(result, kUser);
}

}  // namespace contextd
