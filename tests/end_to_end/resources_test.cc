// Managing agents and sessions.

#include "absl/strings/str_cat.h"
#include "tests/support/chat.h"

namespace contextd::test {
namespace {

TEST(Agents, ArePutListedUsedAndDeleted) {
  Service service;
  const auto put = [&](const std::string& fields) { return service.Call<v1::PutAgentResponse>(fields).version(); };
  EXPECT_EQ(put("agent_id:'b' agent{system:'One.'}"), 1);
  EXPECT_EQ(put("agent_id:'b' agent{system:'One.'}"), 1);
  const Chat chat(service);
  EXPECT_EQ(chat.Assemble({User("Hi")}, "agent_id:'b'").texts[0], "One.");
  EXPECT_EQ(put("agent_id:'b' agent{system:'Two.'}"), 2);
  EXPECT_THAT(chat.Assemble({}, "agent_id:'b'").reply.epoch_causes(), ElementsAre(v1::EPOCH_CAUSE_AGENT_CHANGED));
  put("agent_id:'a'");
  service.Restart();
  EXPECT_EQ(service.Call<v1::GetAgentResponse>("agent_id:'b'").agent().system(), "Two.");

  const auto first = service.Call<v1::ListAgentsResponse>("page_size:1");
  const auto second = service.Call<v1::ListAgentsResponse>("page_token:" + Literal(first.next_page_token()));
  EXPECT_EQ(first.agents(0).agent_id() + second.agents(0).agent_id() + second.next_page_token(), "ab");
  service.Call<v1::DeleteAgentResponse>("agent_id:'b'");
  EXPECT_THAT(chat.TryAssemble({}, "agent_id:'b'"), FailsWith(absl::StatusCode::kNotFound, "no agent \"b\""));
}

TEST(Agents, ComeFromYamlAndJsonFilesAsPeopleSaveThem) {
  const TempFolder folder;
  folder.Write("客服.yaml",
               "\xEF\xBB\xBFsystem: |\r\n  Soyez brève.\r\n  简短。\r\n\r\ntools:\r\n  - name: find\r\n"
               "    parameters: {type: object}\r\nbudget: {history: 900}\r\n");
  folder.Write("plain.json", R"({"system":"Plain.","profile":"code"})");
  const Service service({"--agents_dir=" + folder.path()});
  const Context context = Chat(service).Assemble({User("Hi")}, "agent_id:'客服'");
  EXPECT_EQ(context.texts[0], "Soyez brève.\n简短。\n");
  EXPECT_THAT(context.tool_names, ElementsAre("find"));
  EXPECT_EQ(context.slot(v1::SLOT_HISTORY).budget(), 900);
  EXPECT_TRUE(service.Call<v1::GetAgentResponse>("agent_id:'plain'").info().from_file());
  EXPECT_THAT(service.Try<v1::PutAgentResponse>("agent_id:'plain'"),
              FailsWith(absl::StatusCode::kFailedPrecondition, "--agents_dir"));
}

TEST(Agents, ABadFileStopsTheServerAndIsNamed) {
  const TempFolder folder;
  folder.Write("typo.yaml", "sytsem: Hello\n");
  const Outcome outcome = RunContextd({"serve", "--listen=127.0.0.1:0", "--agents_dir=" + folder.path()});
  EXPECT_EQ(outcome.code, 1);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("typo.yaml"), HasSubstr("sytsem")));
}

TEST(Catalog, TakesTheUsersOwnProfilesAndModels) {
  const TempFolder folder;
  const Service service({"--catalog_file=" + folder.Write("catalog.yaml",
                                                          "profiles: {kiosk: {budget: {output: 77}}}\n"
                                                          "models: {house: {like: gpt-4o, window: 600}}\n")});
  const Chat chat(service, "profile:'kiosk'");
  const Context context = chat.Assemble({User("Hi")}, "model:'house-2026'");
  EXPECT_EQ(context.reply.output_reserve(), 77);
  EXPECT_THAT(context.reply.warnings(), IsEmpty());
  EXPECT_THAT(chat.TryAssemble({User(Prose(600))}, "model:'house'"),
              FailsWith(absl::StatusCode::kFailedPrecondition, "max_input (523)"));
}

TEST(Sessions, AreListedInPagesAndDeletedWithTheirMemories) {
  const Service service;
  for (const char* user : {"ann", "bob"}) {
    for (const char* session : {"a", "b", "c"})
      Chat(service, "", user, session).Append({User(absl::StrCat("walrus ", session))});
  }
  Chat(service, "", "ann", "b").Call<v1::DeleteSessionResponse>();
  const auto list = [&](const std::string& fields) {
    std::string names;
    for (std::string token;;) {
      const auto page = service.Call<v1::ListSessionsResponse>(fields + " page_size:2 page_token:" + Literal(token));
      for (const v1::SessionInfo& info : page.sessions())
        absl::StrAppend(&names, info.user_id(), info.session_id(), " ");
      token = page.next_page_token();
      if (token.empty()) return names;
    }
  };
  EXPECT_EQ(list(""), "anna annc boba bobb bobc ");
  EXPECT_EQ(list("user_id:'ann'"), "anna annc ");
  EXPECT_THAT(Chat(service).Assemble({User("walrus")}, "recall:RECALL_MODE_ALWAYS").Block("memory"),
              AllOf(HasSubstr("walrus a"), Not(HasSubstr("walrus b"))));
}

}  // namespace
}  // namespace contextd::test
