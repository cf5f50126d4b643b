// Managing long-term memory.

#include "tests/support/memories.h"

#include "absl/strings/str_cat.h"

namespace contextd::test {
namespace {

using ::testing::UnorderedElementsAre;

TEST(Facts, ANewerOneWithTheSameKeyWinsAndTheOlderStaysAsHistory) {
  const Service service;
  const Mind ann(service);
  const v1::Memory vim = ann.Put("My editor is Vim.", "key:'editor'");
  const Chat open(service);
  EXPECT_THAT(open.Assemble({User("Which editor do I use?")}).text, HasSubstr("Vim"));
  const auto helix = ann.Call<v1::PutMemoryResponse>("memory{key:'editor' text:'I switched to Helix.'}");
  EXPECT_EQ(helix.superseded(), vim.memory_id());

  EXPECT_THAT(ann.Ask("Which editor do I use?").text,
              AllOf(HasSubstr("editor: I switched to Helix."), Not(HasSubstr("Vim"))));
  EXPECT_THAT(open.Assemble().text, Not(HasSubstr("Vim")));
  EXPECT_THAT(ann.List("filter{key:'editor'}"), ElementsAre("I switched to Helix."));
  EXPECT_EQ(ann.Search("editor", "filter{include_superseded:true key:'editor'}").size(), 2);
  EXPECT_EQ(ann.Call<v1::GetMemoryResponse>("memory_id:" + Literal(vim.memory_id())).memory().superseded_by(),
            helix.memory().memory_id());
  EXPECT_FALSE(ann.Put("My editor is Nano.", "key:'editor' time{seconds:1000}").superseded_by().empty());
}

TEST(Facts, ANewOneRetiresNoOtherKeyAndAReplacementCanBeUndone) {
  const Service service;
  const Mind ann(service);
  ann.Put("Service A uses port 81.", "key:'a.port'");
  ann.Put("Service B uses port 82.", "key:'b.port'");
  ann.Put("Service C uses port 83.");
  ann.Put("Service A uses port 91.", "key:'a.port' memory_namespace:'staging'");
  ann.Put("Service A uses port 99.", "key:'a.port' memory_id:'mistake'");
  ann.Call<v1::DeleteMemoryResponse>("memory_id:'mistake'");
  EXPECT_THAT(ann.Search("port"),
              UnorderedElementsAre("Service A uses port 81.", "Service B uses port 82.", "Service C uses port 83."));
}

TEST(Facts, UnkeyedStatementsThatConflictAreSentInOrderUnderTheirDates) {
  const Service service;
  Chat(service, "", "ann", "b").Append({User("I switched my editor to Helix.")}, "turn{time{seconds:1710000000}}");
  Chat(service, "", "ann", "a").Append({User("My editor is Vim.")}, "turn{time{seconds:1700000000}}");
  EXPECT_EQ(Mind(service).Ask("Which editor do I use?", "turn{time{seconds:1720000000}}").Block("memory"),
            "<memory>\nToday is Wednesday 2024-07-03.\n[2023-11-14]\nuser: My editor is Vim.\n[2024-03-09]\nuser: I "
            "switched my editor to Helix.\n</memory>");
}

TEST(Facts, RecalledFiftyTimesAreStillOneRecord) {
  const Service service;
  const Mind ann(service);
  ann.Put("The boat is called Petrel.");
  for (int turn = 0; turn < 50; ++turn) {
    const Chat chat(service, "system:'Know Petrel.'", "ann", absl::StrCat(turn));
    ASSERT_THAT(chat.Assemble({User("What is the boat called?")}, "documents{text:'Petrel docs.'} task:'Say Petrel.'")
                    .Recalled(),
                HasSubstr("Petrel"));
    chat.Append({Assistant("It is a seabird's name.")});
  }
  EXPECT_THAT(ann.List(), Contains(HasSubstr("Petrel")).Times(1));
}

TEST(Facts, ARetryOrARestatementIsStoredOnce) {
  const Service service;
  const Mind ann(service);
  ann.Put("Likes tea.", "memory_id:'tea'");
  ann.Put("Likes tea.", "memory_id:'tea'");
  const std::string id = ann.Put("Oslo", "key:'city'").memory_id();
  EXPECT_EQ(ann.Put("Oslo", "key:'city' ttl{seconds:3600}").memory_id(), id);
  EXPECT_TRUE(ann.Call<v1::GetMemoryResponse>("memory_id:" + Literal(id)).memory().has_expire_time());
  EXPECT_THAT(ann.List("filter{include_superseded:true}"), ElementsAre("Likes tea.", "Oslo"));
  EXPECT_THAT(ann.Try<v1::PutMemoryResponse>("memory{memory_id:'tea' text:'Other.'}"),
              FailsWith(absl::StatusCode::kAlreadyExists, "UpdateMemory"));
}

TEST(Memories, AnUpdatedOneAppearsOnceAndADeletedOneNeverAgain) {
  Service service;
  const Mind ann(service);
  ann.Put("The spare key is under the mat.", "memory_id:'x' metadata{key:'a' value:'1'} metadata{key:'b' value:'2'}");
  ann.Put("The spare tyre is in the shed.", "memory_id:'y'");
  service.Settle();
  EXPECT_EQ(ann.Search("spare").size(), 2);
  ann.Call<v1::DeleteMemoryResponse>("memory_id:'y'");
  const auto updated =
      ann.Call<v1::UpdateMemoryResponse>("memory_id:'x' text:'The spare key is with Bo.' metadata{key:'a'}");
  EXPECT_EQ(updated.memory().metadata().size(), 1);
  service.Settle();
  EXPECT_THAT(ann.Search("spare key under the mat"), ElementsAre("The spare key is with Bo."));

  const Chat open(service);
  EXPECT_THAT(open.Assemble({User("Who has the spare key?")}, "turn{do_not_remember:true}").text, HasSubstr("with Bo"));
  ann.Call<v1::DeleteMemoryResponse>("memory_id:'x'");
  for (int run = 0; run < 2; ++run, service.Restart()) {
    EXPECT_THAT(ann.Search("spare key"), IsEmpty());
    EXPECT_THAT(open.Assemble().text, Not(HasSubstr("with Bo")));
    EXPECT_THAT(ann.Try<v1::GetMemoryResponse>("memory_id:'x'"), FailsWith(absl::StatusCode::kNotFound, "no memory"));
  }
}

TEST(Memories, AreListedAndSearchedByTimeMetadataKindAndNamespace) {
  const Service service;
  const Mind ann(service);
  ann.Put("plum jam", "time{seconds:100} metadata{key:'shelf' value:'top'}");
  ann.Put("plum wine", "time{seconds:200} kind:MEMORY_KIND_PROFILE key:'drink'");
  ann.Put("plum tart", "memory_namespace:'work'");
  ann.Put("plum, gone off", "expire_time{seconds:5}");
  Chat(service).Append({User("plum tree")});
  for (const auto& [filter, text] :
       std::map<std::string, std::string>{{"start_time{seconds:100} end_time{seconds:200}", "plum jam"},
                                          {"metadata{key:'shelf' value:'top'}", "plum jam"},
                                          {"kinds:MEMORY_KIND_PROFILE", "plum wine"},
                                          {"session_id:'main'", "plum tree"}}) {
    EXPECT_THAT(ann.List("filter{" + filter + "}"), ElementsAre(text));
    EXPECT_THAT(ann.Search("plum", "filter{" + filter + "}"), ElementsAre(text));
  }
  EXPECT_THAT(ann.List("page_size:1"), ElementsAre("plum jam", "plum wine", "plum tart", "plum tree"));
  EXPECT_THAT(ann.List("memory_namespace:'work'"), ElementsAre("plum tart"));
  service.Settle();
  const auto found = ann.Call<v1::SearchMemoriesResponse>("query:'plum jam' limit:2");
  ASSERT_EQ(found.matches_size(), 2);
  EXPECT_EQ(found.matches(0).score(), 1);
  EXPECT_GT(found.matches(0).similarity(), 0.99);
  EXPECT_LT(found.matches(1).coverage(), found.matches(0).coverage());
}

TEST(Memories, IdsThatLookAlikeAreDifferentUsers) {
  const Service service;
  for (const char* user : {"ops_1", "opsx1", "ops_10"}) Mind(service, user).Put(absl::StrCat("note of ", user));
  for (const char* user : {"ops_1", "opsx1", "ops_10"}) {
    EXPECT_THAT(Mind(service, user).Search("note"), ElementsAre(absl::StrCat("note of ", user)));
  }
  EXPECT_THAT(Mind(service, "ops%").Search("note"), IsEmpty());
}

TEST(Memories, BadOnesAreRefusedByField) {
  const Service service;
  const Mind ann(service);
  for (const auto& [fields, error] :
       std::map<std::string, std::string>{{"text:' '", "memory.text: is required"},
                                          {"text:'" + Repeat("x", 8193) + "'", "the limit is 8,192"},
                                          {"text:'x' kind:MEMORY_KIND_PROFILE", "memory.key: is required"},
                                          {"text:'x' kind:MEMORY_KIND_TURN", "memory.kind"},
                                          {"text:'x' memory_id:'auto-7'", "memory.memory_id"},
                                          {"text:'x' ttl{seconds:-1}", "memory.ttl"}}) {
    EXPECT_THAT(ann.Try<v1::PutMemoryResponse>("memory{" + fields + "}"), IsInvalid(error));
  }
  EXPECT_THAT(ann.List(), IsEmpty());
  EXPECT_THAT(Mind(service, "").Try<v1::EraseUserResponse>(""), IsInvalid("user_id: is required"));
}

TEST(Models, AfterAChangeKeywordsServeUntilAllIsEmbeddedAgain) {
  Service service({"--embedder_dir=" + InBuild("assets/embedder").string()});
  const Mind ann(service);
  ann.Put("我对花生过敏。");
  for (int i = 0; i < 20; ++i) ann.Put(absl::StrCat("Shelf ", i, " holds bolts."));
  service.Settle();
  const std::string one = "agent{retrieval{max_memories:1}}";
  EXPECT_THAT(ann.Ask("Which nuts am I allergic to?", one).text, Not(HasSubstr("花生")));
  service.flags = {"--embedder_dir=" + InBuild("assets/multilingual").string()};
  service.Restart();
  EXPECT_EQ(ann.Search("shelf 7").at(0), "Shelf 7 holds bolts.");
  service.Settle();
  EXPECT_THAT(ann.Ask("Which nuts am I allergic to?", one).Block("memory"),
              AllOf(HasSubstr("花生"), Not(HasSubstr("bolts"))));
  EXPECT_GT(ann.Call<v1::SearchMemoriesResponse>("query:'Shelf 7 holds bolts.'").matches(0).similarity(), 0.99);
}

}  // namespace
}  // namespace contextd::test
