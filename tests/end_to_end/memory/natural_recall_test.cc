#include "absl/strings/str_cat.h"
#include "tests/support/chat.h"

namespace contextd::test {
namespace {

class NaturalRecall : public testing::Test {
 protected:
  void Said(int day, const Messages& messages) {
    Chat(service_, "", "ann", absl::StrCat("old", ++sessions_))
        .Append(messages, absl::StrCat("turn{time{seconds:", 1'700'000'000 + (day * 86'400), "}}"));
  }

  std::string Recalled(const std::string& request, Messages before = {}) {
    service_.Settle();
    before.push_back(User(request));
    return Chat(service_, "", "ann", absl::StrCat("new", ++sessions_)).Assemble(before, "preview:true").Recalled();
  }

  Service service_;
  int sessions_ = 0;
};

TEST_F(NaturalRecall, FindsChineseByMeaningAndInEitherScriptAndStaysQuietOtherwise) {
  Said(0, {User("周末带儿子去海边堆了沙堡。"), Assistant("听起来很开心。"), User("我的驾驶证编号是K7731。")});
  Said(1, {User("Сестра купила зелёную куртку."), User("Сосед ремонтирует крышу."),
           User("昨日は妹と京都でうどんを食べた。")});
  EXPECT_THAT(Recalled("孩子在沙滩上玩过什么？"), HasSubstr("沙堡"));
  EXPECT_THAT(Recalled("駕駛證編號？"), HasSubstr("K7731"));
  EXPECT_THAT(Recalled("Какого цвета куртка?"), HasSubstr("зелёную"));
  for (const char* unrelated :
       {"光合作用的产物是什么？", "Сколько спутников у Юпитера?", "量子力学の歴史を説明してください。"})
    EXPECT_EQ(Recalled(unrelated), "") << unrelated;
}

TEST_F(NaturalRecall, BringsWhatAPersonSaidOfThemselvesWhenItBearsOnTheRequest) {
  Said(0, {User("I'm allergic to shellfish."), Assistant("Noted."), User("我不吃辣。")});
  EXPECT_THAT(Recalled("Get me a paella."), HasSubstr("shellfish"));
  EXPECT_THAT(Recalled("帮我推荐一家餐厅。"), HasSubstr("不吃辣"));
  EXPECT_EQ(Recalled("How do software licences work?"), "");
}

TEST_F(NaturalRecall, ThePersonsOwnWordsOutrankTheAssistantsAdvice) {
  Said(0, {User("I planted a quince by the shed.")});
  for (int i = 0; i < 40; ++i) {
    Said(1, {Assistant(absl::StrCat("Fruit trees planted in a garden need sun and water. Tip ", i,
                                    ": prune garden fruit "
                                    "trees in winter, and feed the trees that you have planted each spring."))});
  }
  EXPECT_THAT(Recalled("Which fruit trees have I planted in the garden?"), HasSubstr("quince"));
}

TEST_F(NaturalRecall, AStatementComesWithItsCorrectionAndGapsAreMarked) {
  Said(0, {User("Ship the samples to Quay Street 8."), Assistant("Will do."), User(Prose(20, 1)),
           Assistant(Prose(20, 2))});
  for (int i = 0; i < 12; ++i) Said(1, {User(Prose(20, i + 3))});
  Said(2, {User("Sorry, Quay Street 80, with a zero.")});
  const std::string block =
      Chat(service_, "retrieval{max_memories:2}").Assemble({User("Ship more samples.")}).Block("memory");
  EXPECT_THAT(block, AllOf(HasSubstr("Street 8."), HasSubstr("Street 80")));
  Said(3, {User("Is the kiln hot?"), Assistant(Prose(400, 1)), User("Fine."), Assistant("The kiln is cold.")});
  EXPECT_THAT(Chat(service_, "retrieval{max_memories:2}", "ann", "other").Assemble({User("What about the kiln?")}).text,
              HasSubstr("user: Is the kiln hot?\n…\nassistant: The kiln is cold."));
}

TEST_F(NaturalRecall, AStatementFarDownTheRankingComesWithItsCorrectionHoweverManyCameSince) {
  Said(0, {User("Ship the blue samples to the depot behind the old mill on Quay Street 8.")});
  Said(1, {User("Sorry, the depot behind the old mill is on Quay Street 80.")});
  Messages others;
  for (int i = 0; i < 300; ++i) others.push_back(User(absl::StrCat("Sorry, I meant invoice ", 1000 + i, ".")));
  Said(2, others);
  for (int i = 0; i < 30; ++i) Said(2, {User(absl::StrCat("Blue samples, batch ", i, "."))});
  service_.Settle();
  for (int most = 28; most < 34; ++most) {
    const std::string block = Chat(service_, absl::StrCat("retrieval{max_memories:", most, "}"))
                                  .Assemble({User("Blue samples batch?")}, "preview:true recall:RECALL_MODE_ALWAYS")
                                  .Block("memory");
    EXPECT_EQ(absl::StrContains(block, "Street 8."), most >= 32) << block;
    EXPECT_TRUE(absl::StrContains(block, "Street 80") || most < 32) << block;
  }
}

TEST_F(NaturalRecall, AskingWhatWasSaidLastTimeBringsTheLatestSession) {
  Said(0, {User("Last time we talked, the roof was leaking.")});
  Said(9, {User("The bicycle chain keeps slipping."), Assistant("Tighten it.")});
  for (const char* request : {"What were we discussing last time?", "上次我们聊到哪了？"})
    EXPECT_THAT(Recalled(request), HasSubstr("bicycle chain")) << request;
}

TEST_F(NaturalRecall, TheTalkBeforeARequestCountsOnlyWhileItGoesOn) {
  Said(0, {User("Mia came second in the county chess tournament.")});
  Said(1, {User("The dishwasher was repaired in spring.")});
  const Messages chess = {User("Mia has a chess tournament on Saturday."), Assistant("Is she nervous about playing?")};
  EXPECT_THAT(Recalled("A little, she really wants to win this one.", chess), HasSubstr("came second"));
  EXPECT_THAT(Recalled("How deep is the Pacific Ocean?", chess), Not(HasSubstr("came second")));
}

TEST(WholeHistory, ACallerThatDropsItsOldestMessagesContinuesItsSession) {
  const Service service;
  for (const int kept : {2, 5}) {
    const Chat chat(service, "", "ann", absl::StrCat("last", kept));
    Messages talk;
    for (int turn = 0; turn < 6; ++turn) {
      talk.push_back(User(turn % 2 == 0 ? absl::StrCat("Question ", turn) : "ok"));
      chat.Assemble(Messages(talk.end() - std::min<ptrdiff_t>(kept, std::ssize(talk)), talk.end()),
                    "turn{whole_history:true}");
      talk.push_back(Assistant(absl::StrCat("Answer ", turn)));
    }
    EXPECT_EQ(chat.Log(), Messages(talk.begin(), talk.end() - 1)) << kept;
    chat.Assemble({User("Question 2"), Assistant("Another start."), User("Yes.")}, "turn{whole_history:true}");
    EXPECT_EQ(chat.Log().size(), 3);
  }
}

}  // namespace
}  // namespace contextd::test
