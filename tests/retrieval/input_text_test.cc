#include <gmock/gmock.h>

#include <random>

#include "absl/strings/str_join.h"
#include "base/unicode.h"
#include "retrieval/meaning/requests.h"
#include "retrieval/text/noise.h"

namespace contextd {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;

TEST(Noise, GoesInEnglishAndChinese) {
  for (const auto& [typed, sent] :
       Pairs{{"Where is my order!!?????", "Where is my order?"},
             {"Um, it is sooooo slow!!!!! You know, really slow......", "it is soo slow! really slow..."},
             {"I want, uh, the red one", "I want, the red one"},
             {"see https://a.example/p?id=7&utm_source=x&fbclid=y#top.", "see https://a.example/p?id=7#top."},
             {"https://a.example/p?utm_medium=mail", "https://a.example/p"},
             {"嗯，那个，我的快递到哪了？？？急急急急急！！！", "我的快递到哪了？急急！"},
             {"呃我想退货。。。😭😭😭😭😭", "我想退货。😭😭"},
             {"看看https://a.example/i?spm=a1&id=3，好吗", "看看https://a.example/i?id=3，好吗"}}) {
    EXPECT_EQ(FilterNoise(typed), sent);
  }
}

TEST(Noise, LeavesCodeQuotationsNumbersAndNegations) {
  for (const char* text :
       {"```\nx = 'aaaaaa'!!!!\n\n\n\n// um, wait.....\n```", "run `echo !!!!` now", "    print('sooooo')",
        "if (!!!done) { waaaaait(); }", "pay 1000000.00 to 4444-4444", "nooooo, not that", "uh-uh, never",
        "colour ffffff, gene gattttaca", "MAX_AAAAA and goooogle.com", "the sign says \"Um, HELLO!!!!\"", "5 um thick",
        "不不不不，我不要", "尾号八八八八", "他说“嗯，好好好好！！！”", "我要那个，红色的", "rated ⭐⭐⭐⭐", "嗯，",
        "a,,,,b"}) {
    EXPECT_EQ(FilterNoise(text), text);
  }
}

TEST(Noise, KeepsEveryDigitAndNegationOfRandomText) {
  const std::vector<std::string> pieces = {"um, ", "not ", "不", "!!!", "？",   "7",    "000",
                                           "`",    "\"",   "\n", " ",   "哈哈", "sooo", "```"};
  const auto essence = [](std::string text) {
    std::erase_if(text, [](char c) { return absl::string_view("70nt\x8D`").find(c) == absl::string_view::npos; });
    return text;
  };
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int round = 0; round < 2000; ++round) {
    std::string text;
    for (int i = 0; i < 20; ++i) text += pieces[random() % pieces.size()];
    const std::string filtered = FilterNoise(text);
    ASSERT_TRUE(IsUtf8(filtered)) << text;
    ASSERT_EQ(essence(filtered), essence(text)) << text;
  }
}

TEST(Requests, AreSplitWithWhatExplainsThem) {
  for (const auto& [typed, parts] :
       Pairs{{"Book a room for 3pm, and also send Ann the agenda.", "Book a room for 3pm|send Ann the agenda."},
             {"Check the weather in Oslo and book a taxi for 8", "Check the weather in Oslo|book a taxi for 8"},
             {"Order 12 is late. Where is my parcel now? Also, my card expired. Can you update the card?",
              "Order 12 is late. Where is my parcel now?|my card expired. Can you update the card?"},
             {"帮我查一下明天的天气，另外订一间会议室，然后提醒我交周报。",
              "帮我查一下明天的天气|订一间会议室|然后提醒我交周报。"},
             {"退款什么时候到账？顺便帮我改一下收货地址。", "退款什么时候到账？|帮我改一下收货地址。"}}) {
    EXPECT_EQ(absl::StrJoin(SplitRequests(typed), "|"), parts);
  }
}

TEST(Requests, StayWholeWhereSplittingWouldChangeThem) {
  for (const char* text :
       {"Find me salt and pepper mills.", "If it rains, cancel the picnic and book a table.",
        "Please don't cancel my order and refund the money.", "Is the room free at 3pm? If so, book the room for me.",
        "Translate \"open the door and close the window\"", "Fix this:\nint a = 1;\nExplain the bug please.",
        "如果明天下雨，帮我取消野餐，再订一家餐厅。", "帮我订一间会议室，要有投影仪。",
        "I moved house. What is my delivery address?"}) {
    EXPECT_THAT(SplitRequests(text), testing::ElementsAre(text));
  }
}

}  // namespace
}  // namespace contextd
