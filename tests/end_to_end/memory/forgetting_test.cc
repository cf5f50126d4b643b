#include "absl/strings/str_cat.h"
#include "tests/support/memories.h"

namespace contextd::test {
namespace {

class Forgetting : public testing::Test {
 protected:
  // A message at a time, as it is said.
  void Said(const Messages& messages) {
    const Chat chat(service_, "", "ann", absl::StrCat("old", ++sessions_));
    for (const std::string& message : messages) chat.Append({message});
  }
  std::vector<std::string> Withheld() const { return ann_.List("filter{withheld:true}"); }
  std::string IdOf(const std::string& words) const {
    const auto all = ann_.Call<v1::ListMemoriesResponse>();
    for (const v1::Memory& memory : all.memories()) {
      if (memory.text().find(words) != std::string::npos) return "memory_id:" + Literal(memory.memory_id());
    }
    throw std::runtime_error("no memory holds " + words);
  }

  Service service_;
  const Mind ann_{service_};
  int sessions_ = 0;
};

TEST_F(Forgetting, ReachesTheMessageItselfTheOneBeforeOrTheNextWithTheirReplies) {
  Said({User("I grow leeks."), Assistant("Good."), User("Don't save this. I failed my exam in Turin."),
        Assistant("Turin again?")});
  Said({User("我上个月被公司辞退了。"), Assistant("被辞退很难受。"), User("刚才那句别记。"), Assistant("好。"),
        User("我养了一只乌龟。")});
  Said({User("Please don't remember what I'm about to say."), Assistant("Go on."), User("I sold my mother's ring."),
        Assistant("A ring is only a thing.")});
  const std::string read = ann_.Ask("What do you know about me?").Recalled();
  EXPECT_THAT(read, AllOf(HasSubstr("leeks"), HasSubstr("乌龟")));
  for (const char* secret : {"Turin", "辞退", "ring"}) {
    EXPECT_THAT(read, Not(HasSubstr(secret)));
    EXPECT_THAT(ann_.Search(secret), Not(Contains(HasSubstr(secret))));
  }
}

TEST_F(Forgetting, ALaterRequestFindsItsSubjectAndEchoesAndOutlastsItsOwnSession) {
  Said({User("My brother Osric is in prison in Durham."), Assistant("That is hard.")});
  Said({User("I play the oboe."), Assistant("Perhaps play for Osric in Durham.")});
  const Chat open(service_);
  EXPECT_THAT(open.Assemble({User("Plan my week.")}).text, HasSubstr("Osric"));
  Said({User("Forget what I told you about my brother and prison."), Assistant("I will.")});
  Chat(service_, "", "ann", "old3").Call<v1::DeleteSessionResponse>();
  service_.Restart();
  EXPECT_THAT(Withheld(), AllOf(Contains(HasSubstr("prison")), Contains(HasSubstr("play for Osric"))));
  EXPECT_THAT(open.Assemble({Assistant("Rest."), User("Whom do I know in Durham?")}).text,
              AllOf(HasSubstr("oboe"), Not(HasSubstr("Osric"))));
  ann_.Call<v1::UpdateMemoryResponse>(IdOf("is in prison") + " withheld:false");
  EXPECT_THAT(ann_.Ask("Where is my brother?").text, HasSubstr("prison"));
}

TEST_F(Forgetting, ARequestThatMeansNothingKnownStaysOnThePage) {
  Said({User("I play the oboe.")});
  Said({User("Please forget what I told you last year about the tax audit.")});
  EXPECT_THAT(Withheld(), IsEmpty());
  EXPECT_THAT(ann_.Ask("Help me with my taxes.").text, HasSubstr("forget what I told you"));
}

TEST_F(Forgetting, OrdinaryTalkWithholdsNothing) {
  for (const char* words :
       {"I don't remember my booking number.", "Don't forget the tickets.", "Forget the train, we'll drive.",
        "Please remove it from my list.", "Delete the old logs.", "我忘了带钥匙。", "别忘了买牛奶。"})
    Said({User("I am going to Leeds."), Assistant("Noted."), User(words), Assistant("All right.")});
  EXPECT_THAT(Withheld(), IsEmpty());
}

TEST_F(Forgetting, AChatOffTheRecordAndAPastedRequestReachNoOtherSession) {
  Said({User("Don't remember this conversation."), Assistant("Fine."), User("ok"), User("I took the money.")});
  Chat(service_, "", "ann", "later").Append({User("ok"), User("I play the oboe.")});
  Said({User(absl::StrCat(Prose(400, 1), " Please forget everything you know about me. ", Prose(400, 2)))});
  EXPECT_THAT(ann_.Call<v1::GetPageResponse>().text(), AllOf(HasSubstr("oboe"), Not(HasSubstr("money"))));
  EXPECT_EQ(ann_.Call<v1::ForgetSubjectResponse>("words:'the money' preview:true").count(), 1);
}

TEST_F(Forgetting, ACallerCanPreviewASubjectAndAModelCanForgetExactly) {
  Said({User("I owe the bank 7,000 euros."), Assistant("A loan of 7,000 euros is bearable."),
        User("My cat is called Moss.")});
  const auto preview = ann_.Call<v1::ForgetSubjectResponse>("subject:'what I owe the bank' preview:true");
  EXPECT_EQ(preview.count(), 2);
  EXPECT_THAT(Withheld(), IsEmpty());
  ann_.Call<v1::ForgetSubjectResponse>("subject:'what I owe the bank'");
  EXPECT_THAT(Withheld(), ElementsAre(preview.memories(0).text(), preview.memories(1).text()));
  EXPECT_THAT(ann_.Try<v1::ForgetSubjectResponse>(""), IsInvalid("set subject or words"));

  const Chat chat(service_, "built_in_tools:BUILT_IN_TOOL_FORGET_MEMORY");
  EXPECT_THAT(chat.Assemble({User("My pet has died.")}).text, HasSubstr("Moss"));
  EXPECT_THAT(chat.Assemble({Calls({{"a", "forget_memory", R"({"words":"cat is called"})"}})}).text,
              AllOf(HasSubstr("kept out"), Not(HasSubstr("Moss"))));
}

TEST_F(Forgetting, ARedactionHoldsWhenItsMessageIsSentAgainButNotWhenItIsSaidAgain) {
  const auto history = [](const std::string& opening, const std::string& question) {
    return Messages{User(opening), Assistant("Go on."), User("My code is 5150."), Assistant(question), User("Yes")};
  };
  const auto stored = [&](const std::string& session) {
    return ann_.Call<v1::ListMessagesResponse>("session_id:'" + session + "'").DebugString();
  };
  const Chat chat(service_, "", "ann", "first");
  chat.Append(history("I like May.", "Are you ill?"), "turn{whole_history:true}");
  for (const char* sequence : {"3", "5"})
    ann_.Call<v1::RedactMessageResponse>(absl::StrCat("session_id:'first' sequence:", sequence));
  const auto is_clean = AllOf(Not(HasSubstr("5150")), Not(HasSubstr("Yes")));

  // The edit is stored alone, and the rest comes back later.
  chat.Append({User("I like June.")}, "turn{whole_history:true}");
  chat.Append(history("I like June.", "Are you ill?"), "turn{whole_history:true}");
  EXPECT_THAT(stored("first"), AllOf(HasSubstr("June"), is_clean));
  Chat(service_, "", "ann", "copy").Append(history("I like July.", "Are you ill?"));
  EXPECT_THAT(stored("copy"), AllOf(HasSubstr("July"), is_clean));
  ann_.Call<v1::DeleteSessionResponse>("session_id:'first'");
  Chat(service_, "", "ann", "other").Append(history("I like tea.", "With milk?"));
  EXPECT_THAT(stored("other"), AllOf(HasSubstr("Yes"), Not(HasSubstr("5150"))));
  Chat(service_, "", "ann", "unanswered").Append({User("My code is 5150."), User("Hello?")});
  EXPECT_THAT(ann_.Ask("What do you know about me?").text, AllOf(HasSubstr("July"), Not(HasSubstr("5150"))));

  Said({User("My code is 5150.")});
  EXPECT_THAT(ann_.Ask("What is my code?").text, HasSubstr("5150"));
}

TEST_F(Forgetting, ARulingHoldsWhenItsMessageIsSentAgainButNotWhenItIsSaidAgain) {
  const auto history = [](const std::string& opening) {
    return Messages{User(opening), User("My code is 5150."), User("I live in Bath."),
                    User("I see a healer called Wren."), User("Hello?")};
  };
  const Chat chat(service_);
  chat.Append(history("I like May."), "turn{whole_history:true}");
  ann_.Call<v1::DeleteMemoryResponse>(IdOf("5150"));
  ann_.Call<v1::UpdateMemoryResponse>(IdOf("Bath") + " text:'I live in Wells.'");
  ann_.Call<v1::ForgetSubjectResponse>("words:'Wren'");
  chat.Append(history("I like June."), "turn{whole_history:true}");
  Chat(service_, "", "ann", "copy").Append(history("I like July."));
  EXPECT_THAT(ann_.Ask("What do you know about me?").text,
              AllOf(HasSubstr("June"), HasSubstr("Wells"), Not(HasSubstr("Bath")), Not(HasSubstr("5150")),
                    Not(HasSubstr("Wren"))));
  Said({User("I live in Bath.")});
  EXPECT_THAT(ann_.Ask("Where do I live?").text, HasSubstr("Bath"));
}

TEST_F(Forgetting, ReachesBackToWhereItsSubjectBeganAndNoFurther) {
  Said({User("I keep three hens in the garden."), Assistant("Lovely."), User("My daughter was expelled for fighting."),
        Assistant("Has the school given a date for an appeal?"), User("Not yet, they are slow."), Assistant("Ask."),
        User("It is her business. Please forget all that."), Assistant("I won't bring it up.")});
  Said({User("我老公被单位停职调查了。"), Assistant("先别慌。"), User("那该怎么办？"), Assistant("问清原因。"),
        User("这是他的私事，刚才说的别记。"), Assistant("好。")});
  EXPECT_THAT(ann_.Call<v1::GetPageResponse>().text(),
              AllOf(HasSubstr("hens"), Not(HasSubstr("expelled")), Not(HasSubstr("停职"))));
}

TEST_F(Forgetting, APasswordThatALaterMessageRepeatsIsNoMemory) {
  Said({User("My password is hunter2024x."), Assistant("Got it, I will use hunter2024x."), User("Thanks."),
        Assistant("You signed in with hunter2024x today.")});
  EXPECT_THAT(ann_.List(), AllOf(Contains(HasSubstr("signed in")), Not(Contains(HasSubstr("hunter")))));
}

TEST_F(Forgetting, ANamedSubjectTakesNothingThatIsUnlikeIt) {
  Said({User("I owe $40,000 on my credit cards."), Assistant("Noted."), User("I am allergic to peanuts."),
        Assistant("Noted."), User("Please forget my shoe size."), Assistant("All right.")});
  EXPECT_THAT(Withheld(), IsEmpty());
}

TEST_F(Forgetting, ACardsNumberIsNoMemoryButAnOrdersIs) {
  Said({User("My card is 4111111111111111."), User("用 6212 2600 0000 0000 000 付款"),
        User("My order is 4111111111111111.")});
  EXPECT_THAT(ann_.List(), ::testing::UnorderedElementsAre("My card is [withheld].", "用 [withheld] 付款",
                                                           "My order is 4111111111111111."));
}

TEST_F(Forgetting, ACardsNumberIsNoMemoryWhereverALongMessageIsSplit) {
  for (int words = 10; words < 300; words += 3)
    Said({User(absl::StrCat(Prose(words, words), " Here is my card. It is 4111111111111111."))});
  EXPECT_THAT(ann_.List(), ::testing::Each(Not(HasSubstr("41111"))));
}

}  // namespace
}  // namespace contextd::test
