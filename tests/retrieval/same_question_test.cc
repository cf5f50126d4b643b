#include "retrieval/same_question.h"

#include <gtest/gtest.h>

#include "retrieval/models/embedder.h"
#include "tests/support/files.h"

namespace contextd::test {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;

void ExpectAll(bool same, const Pairs& pairs) {
  const std::unique_ptr<Embedder> embedder = Embedder::Load(InBuild("assets/embedder")).value();
  CallContext call;
  const auto compare = [&](absl::string_view a, absl::string_view b) { return embedder->Compare(call, a, b); };
  for (const auto& [a, b] : pairs) {
    EXPECT_EQ(Asked(a).IsSameAs(Asked(b), compare), same) << a << " / " << b;
    EXPECT_EQ(Asked(b).IsSameAs(Asked(a), compare), same) << b << " / " << a;
  }
}

TEST(SameQuestion, SeesThroughWordingThatAsksNothingElse) {
  ExpectAll(true, {{"How do I enable backups?", "how to enable backup"},
                   {"What's the best way to purchase gift cards?", "How can I buy a gift card, please?"},
                   {"How long does delivery to Norway take?", "How long does delivery to Norway usually take?"},
                   {"请问怎么开启备份？", "备份如何开启"},
                   {"手机和平板哪个好", "平板跟手机哪个好啊？"}});
}

TEST(SameQuestion, MissesOnAnyNumberNameNegationDirectionOrOpposite) {
  ExpectAll(false,
            {{"How do I enable backups?", "How do I disable backups?"},
             {"How do I turn on nightly backups for my account?", "How do I turn off nightly backups for my account?"},
             {"What is the maximum size of a file that I upload?", "What is the minimum size of a file that I upload?"},
             {"Why is my order shipped by air freight?", "Why isn't my order shipped by air freight?"},
             {"What does the plan with 10 seats cost?", "What does the plan with 100 seats cost?"},
             {"What is 1.5 + 2?", "What is 1.5 * 2?"},
             {"What is (2 + 3) * 4?", "What is 2 + 3 * 4?"},
             {"What does x != y mean in Go?", "What does x = y mean in Go?"},
             {"What does the && operator return?", "What does the & operator return?"},
             {"Is the Oslo shop open at 9 am on Sundays?", "Is the Oslo shop open at 9 pm on Sundays?"},
             {"Can I book a room in 3 days?", "Can I book a room for 3 days?"},
             {"What is .5 times 80?", "What is 5 times 80?"},
             {"كم يساوي ٣ ضرب ٤", "كم يساوي ٧ ضرب ٩"},
             {"What is -4 squared?", "What is 4 squared?"},
             {"How do I learn C?", "How do I learn C++?"},
             {"What are the benefits of vitamin A?", "What are the benefits of vitamins?"},
             {"Which stores are open late on public holidays?", "Which Oslo stores are open late on public holidays?"},
             {"How do I convert PDF to Word?", "How do I convert Word to PDF?"},
             {"Trains from Paris to Rome", "Trains to Paris from Rome"},
             {"Where do I find milk chocolate?", "Where do I find chocolate milk?"},
             {"Who can donate to my blood group (A+)?", "Who can donate to my blood group (AB+)?"},
             {"What is my name?", "What is your name?"},
             {"怎么开启备份", "怎么关闭备份"},
             {"北京到上海的票价", "上海到北京的票价"},
             {"为什么能退款", "为什么不能退款"},
             {"三天能到吗", "五天能到吗"},
             {"ok?", "???"}});
}

}  // namespace
}  // namespace contextd::test
