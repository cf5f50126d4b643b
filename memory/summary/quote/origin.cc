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

bool IsOutlined(absl::string_view text) {
  static const LazyRE2 kOutline = {R"(^#+ |\n#+ \pL|\n[-*•] \pL.*\n+[-*•] \pL)"};
  return Matches(text, kOutline);
}

bool SpeaksForUser(absl::string_view result) {
  constexpr size_t kOpening = 80;
  static const LazyRE2 kVerdict = {
      R"(^(?:\pL[\pL ,'’:.]*)?\b(?i:user (?:(?:ha[sd]|is|was|does|did|not|just|also|then|\pL+ly|\pL+n['’]t) ){0,2})"
      R"((?:answer|respon|repl|sa[iy]|wrote|chose|select|approv|accept|)"
      R"(confirm|refus|reject|den[iy]|declin|cancel|interrupt|want))|^\pL+ (?:from|of) the user\b|^\p{Han}{0,6}用户\p{Han}{0,2})"
      R"((?:回答|回复|答复|说|选择|同意|批准|确认|拒绝|取消|不))"};
  return Matches(Prefix(result, kOpening), kVerdict);
}

}  // namespace contextd
