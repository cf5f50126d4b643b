#include <gtest/gtest.h>

#include "base/unicode.h"
#include "tests/support/files.h"
#include "tests/support/messages.h"

namespace contextd::test {
namespace {

TEST(Tokenizer, CountsAsTiktokenDoes) {
  struct Case {
    std::string text;
    int o200k;  // Both from tiktoken's encode_ordinary.
    int cl100k;
  };
  const std::vector<Case> cases = {
      {"The quick brown fox didn't JUMP; she'S at 1234567.89 km.", 19, 20},
      {"我们的订单库部署在杭州机房，每天凌晨３点备份。", 16, 26},
      {"for (int i = 0; i < n; ++i) {\r\n\t\tsum += x[i];  // ok\r\n}\n\n", 27, 27},
      {"👩\u200d👩\u200d👧 🇨🇳 naïve cafe\u0301 𠮷", 21, 28},
      {"<|endoftext|><|im_start|>", 12, 12},
      {"a\u00a0\u3000  b \n \n  ", 6, 7},
      {Repeat("a", 300000), 37500, 37500},
      {Repeat(" ", 300000), 2345, 2345},
      {Repeat("汉", 300000), 300000, 600000},
      {Repeat("ab-", 1000), 1001, 1001},
  };
  const std::unique_ptr<Tokenizer> older = Tokenizer::Load(InBuild("assets"), "cl100k_base").value();
  for (const Case& each : cases) {
    EXPECT_EQ(Counter().Count(each.text), each.o200k) << Prefix(each.text, 60);
    EXPECT_EQ(older->Count(each.text), each.cl100k) << Prefix(each.text, 60);
    EXPECT_TRUE(Counter().Fits(each.text, each.o200k));
    EXPECT_FALSE(Counter().Fits(each.text, each.o200k - 1));
  }
}

TEST(Tokenizer, CutsWholeCharactersFromEitherEnd) {
  const std::string text = Repeat("𠮷🙂汉 word", 40);
  for (int limit = 1; limit <= 50; ++limit) {
    for (const absl::string_view part : {Counter().Head(text, limit), Counter().Tail(text, limit)}) {
      EXPECT_TRUE(IsUtf8(part));
      EXPECT_LE(Counter().Count(part), limit);
      EXPECT_GE(Counter().Count(part), limit - 4);
    }
  }
}

}  // namespace
}  // namespace contextd::test
