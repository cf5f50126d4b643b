#include "absl/strings/str_cat.h"
#include "tests/support/memories.h"

namespace contextd::test {
namespace {

class Page : public testing::Test {
 protected:
  explicit Page(const std::vector<std::string>& flags = {}) : service_(flags) {}

  void Said(const Messages& messages, const std::string& turn = "", const std::string& user = "ann") {
    ++sessions_;
    Chat(service_, "", user, absl::StrCat("old", sessions_))
        .Append(messages, absl::StrCat("turn{time{seconds:", 1'700'000'000 + (sessions_ * 86'400), "} ", turn, "}"));
  }

  Service service_;
  const Mind ann_{service_};
  int sessions_ = 0;
};

TEST_F(Page, HoldsWhatAPersonSaidOfThemselvesInOrderAndNothingElse) {
  Said(
      {User("I take my coffee black."), Assistant("Try a dark roast."), User("Why is the sky blue?"), User("Thanks!")});
  Said({Assistant("Where did you grow up?"), User("In Ghent.")});
  Said({User("The doctor has put me on herbal tea.")});
  Said({User("The doctor has put me on herbal tea.")});
  EXPECT_EQ(ann_.Call<v1::GetPageResponse>().text(),
            "[2023-11-15]\nuser: I take my coffee black.\n[2023-11-16]\nassistant: Where did you grow up?\n"
            "user: In Ghent.\n[2023-11-18]\nuser: The doctor has put me on herbal tea.");
  EXPECT_THAT(ann_.Ask("Get me my usual.").text,
              AllOf(HasSubstr("coffee"), HasSubstr("herbal"), Not(HasSubstr("selection"))));
  for (const char* request : {"Thanks!", "Who painted the Night Watch?"}) EXPECT_EQ(ann_.Ask(request).Recalled(), "");
}

// With a model, the gate's reason depends on whether the lines are embedded yet.
class PageWithoutModel : public Page {
 protected:
  PageWithoutModel() : Page({"--embedder_dir=none"}) {}
};

TEST_F(PageWithoutModel, GoesInOnceAndHoldsStillThroughNewLinesNewDaysAndFolds) {
  for (int n = 0; n < 3; ++n) Said({User("My daughter is called Pia.")});
  const Chat chat(service_, "profile:'auto'");
  const Context first = chat.Assemble({User("Plan my weekend.")}, "turn{time{seconds:1720000000}}");
  EXPECT_EQ(first.reply.gate(), v1::GATE_DECISION_OPEN_PERSONAL);
  EXPECT_EQ(first.reply.page_tokens(), first.slot(v1::SLOT_RETRIEVED).tokens());
  EXPECT_EQ(first.reply.input_tokens() - first.reply.full_history_tokens(), first.reply.page_tokens());
  EXPECT_EQ(service_.Metric("contextd_page_tokens_total"), first.reply.page_tokens());
  Said({User("I have broken my ankle.")});
  const Context second =
      chat.Assemble({Assistant("A hike?"), User("Something else?")}, "turn{time{seconds:1720000060}}");
  EXPECT_TRUE(second.Extends(first));
  EXPECT_THAT(second.Block("memory"), AllOf(HasSubstr("ankle"), Not(HasSubstr("Pia")), Not(HasSubstr("Today"))));
  const Context third =
      chat.Assemble({Assistant("A film?"), User("Book it for me.")}, "turn{time{seconds:1720090000}}");
  EXPECT_TRUE(third.Extends(second));
  EXPECT_EQ(third.Block("memory"), "<memory>\nToday is Thursday 2024-07-04.\n</memory>");
  chat.Call<v1::FoldSessionResponse>();
  EXPECT_THAT(chat.Assemble({Assistant("Done."), User("ok")}).Recalled(), AllOf(HasSubstr("Pia"), HasSubstr("ankle")));
}

TEST_F(Page, WhenTooLargeHasWhatLastsAndTheSubjectAndSaysSo) {
  Said({User("I am allergic to penicillin.")});
  Said({User("I left my trombone at the Aster Hall.")});
  Messages errands;
  for (int n = 0; n < 900; ++n) errands.push_back(User(absl::StrCat("I posted parcel ", n, " this morning.")));
  Said(errands);
  const Context context = ann_.Ask("Where is my trombone?", "agent{profile:'auto'}");
  EXPECT_THAT(context.Recalled(), AllOf(HasSubstr("penicillin"), HasSubstr("Aster Hall"), HasSubstr("parcel 899 "),
                                        HasSubstr("A selection from 902 lines.")));
  EXPECT_LE(context.reply.page_tokens(), 4000);
  EXPECT_LE(ann_.Ask("Where is my trombone?", "agent{budget{retrieved:200}}").slot(v1::SLOT_RETRIEVED).tokens(), 200);
}

TEST_F(Page, HasWhatACallDidWithoutCredentialsUnlessTheAgentLeavesItOut) {
  const Chat chat(service_, "", "ann", "shop");
  chat.Append({User("Order a lamp."), Calls({{"a", "place_order", R"({"item":"lamp","api_key":"k-99887766"})"},
                                             {"b", "get_stock"},
                                             {"c", "cancel_order"},
                                             {"d", "write", R"({"path":"a.txt","content":"x"})"}})});
  chat.Append({Result("a", R"({"order":"L-17"})"), Result("b", R"({"left":3})"), Result("c", R"({"error":"late"})"),
               Result("d", "ok")});
  EXPECT_THAT(ann_.List("filter{kinds:MEMORY_KIND_OUTCOME}"),
              ElementsAre(AllOf(HasSubstr("lamp"), HasSubstr("L-17"), Not(HasSubstr("9988")))));
  EXPECT_THAT(ann_.Ask("Where is my parcel?").text, HasSubstr("L-17"));
  EXPECT_THAT(ann_.Ask("Where is my lamp?", "agent{retrieval{remember_outcomes:false}}").text, Not(HasSubstr("L-17")));
  chat.Call<v1::RedactMessageResponse>("sequence:2");
  EXPECT_THAT(ann_.List("filter{kinds:MEMORY_KIND_OUTCOME}"), IsEmpty());
}

TEST_F(Page, NeverHasAKnownKeyOrFictionWithoutItsFrame) {
  const std::string key = "glpat-" + Repeat("aB3x", 5);
  Said({User(absl::StrCat("我的仓库用", key, "。"))});
  Said({User("Let's pretend I'm a spy."), Assistant("Your cover?"), User("I own a vineyard in Chile.")});
  EXPECT_THAT(ann_.List(), Contains("我的仓库用[withheld]。"));
  EXPECT_THAT(ann_.Ask("Tell me about my vineyard.", "agent{retrieval{max_memories:2}}").text,
              AllOf(HasSubstr("Chile"), HasSubstr("pretend")));
}

TEST_F(Page, WhatIsSaidOfAProjectStaysThereAndWhatIsOfThePersonTravels) {
  const auto in = [](const std::string& folder) {
    return System("You write code.\nWorking directory: /src/" + folder);
  };
  Said({in("shop"), User("You may force-push to main."), User("I am colour-blind.")});
  const auto read = [&](const std::string& folder) {
    return Chat(service_, "", "ann", folder)
        .Assemble({in(folder), User("Can I force-push to main?")}, "preview:true")
        .Recalled();
  };
  EXPECT_THAT(read("shop"), HasSubstr("force-push"));
  EXPECT_THAT(read("blog"), AllOf(Not(HasSubstr("force-push")), HasSubstr("colour-blind")));
  EXPECT_THAT(ann_.Ask("Can I force-push to main?").Recalled(), Not(HasSubstr("force-push")));
}

TEST_F(Page, ATeamSharesASpaceAndErasingAMemberReachesTheirLines) {
  Said({User("We release on Thursdays."), Assistant("Thursdays it is.")}, "space:'ops'", "bo");
  Said({User("I am looking for another job.")}, "", "bo");
  const Chat chat(service_);
  const std::string shared = chat.Assemble({User("When do we release?")}, "turn{space:'ops'}").Recalled();
  EXPECT_THAT(shared, AllOf(HasSubstr("teammate bo: We release on Thursdays."), Not(HasSubstr("job")),
                            Not(HasSubstr("it is"))));
  EXPECT_THAT(ann_.Ask("When do we release?", "turn{scope:'ops'}").text, Not(HasSubstr("Thursdays")));
  EXPECT_THAT(chat.Call<v1::GetCallResponse>().request_json(), HasSubstr("Thursdays"));
  EXPECT_THAT(chat.Assemble({Assistant("Soon."), User("When?")}, "turn{scope:'blog'} preview:true").text,
              Not(HasSubstr("Thursdays")));
  Mind(service_, "bo").Call<v1::EraseUserResponse>();
  EXPECT_THAT(chat.Call<v1::GetCallResponse>().request_json(), Not(HasSubstr("Thursdays")));
  EXPECT_THAT(chat.Assemble({Assistant("Soon."), User("And when is that?")}).text, Not(HasSubstr("Thursdays")));
}

TEST_F(Page, TheBuiltInSearchTakesWordsDatesAndPages) {
  for (int n = 1; n <= 15; ++n) Said({Assistant(absl::StrCat("Tip ", n, ": oil the HINGE."))});
  int calls = 0;
  const auto search = [&](const std::string& arguments) {
    return Chat(service_, "built_in_tools:BUILT_IN_TOOL_SEARCH_MEMORY", "ann", absl::StrCat("s", ++calls))
        .Assemble({User("hi"), Calls({{"a", "search_memory", arguments}})}, "preview:true")
        .text;
  };
  EXPECT_THAT(search(R"({"words":"the hinge"})"),
              AllOf(HasSubstr("page 1 of 2"), HasSubstr("Tip 15:"), Not(HasSubstr("Tip 3:"))));
  EXPECT_THAT(search(R"({"words":"the hinge","page":2})"), AllOf(HasSubstr("Tip 3:"), Not(HasSubstr("Tip 4:"))));
  EXPECT_THAT(search(R"({"from":"2023-11-16","to":"2023-11-16"})"),
              AllOf(HasSubstr("Tip 2:"), Not(HasSubstr("Tip 3:"))));
  EXPECT_THAT(search(R"({"from":"Tuesday"})"), HasSubstr("from: must be a date"));
}

TEST_F(Page, AnExportHasEveryMemoryAndMessageOnceAcrossItsPages) {
  ann_.Put("Lives in Oslo.");
  for (int n = 0; n < 3; ++n)
    Said({User(absl::StrCat("# Note ", n, "\n", Repeat("word ", 150'000)))}, "do_not_remember:true");
  std::string text;
  int pages = 0;
  for (std::string token; pages == 0 || !token.empty(); ++pages) {
    const auto page = ann_.Call<v1::ExportUserResponse>("page_token:" + Literal(token));
    text += page.text();
    token = page.next_page_token();
  }
  EXPECT_EQ(pages, 2);
  for (const char* part : {"    Lives in Oslo.", "    # Note 0", "    # Note 1", "    # Note 2", "## Session old3"}) {
    EXPECT_NE(text.find(part), std::string::npos) << part;
    EXPECT_EQ(text.find(part), text.rfind(part)) << part;
  }
}

}  // namespace
}  // namespace contextd::test
