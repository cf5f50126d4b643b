#include "contextd/v1/tasks.pb.h"
#include "tests/support/chat.h"

namespace contextd::test {
namespace {

constexpr const char* kSchema =
    R"({"type":"object","properties":{"city":{"type":"string"}},"required":["city"],"additionalProperties":false})";

TEST(Output, IsReservedByTheKindOfTaskWithoutStartingAnEpoch) {
  const Service service;
  Chat chat(service, "output{kind:TASK_KIND_SHORT_ANSWER}");
  const auto limit = [&](const std::string& fields) {
    const Context context = chat.Assemble({User("Go")}, fields);
    EXPECT_EQ(context.body["max_completion_tokens"].AsInteger(), context.reply.output_reserve());
    return std::pair(context.reply.output_reserve(), context.reply.epoch());
  };
  EXPECT_THAT(limit(""), testing::Pair(500, 1));
  EXPECT_THAT(limit("output{kind:TASK_KIND_STRUCTURED}"), testing::Pair(1500, 1));
  EXPECT_THAT(limit("output{kind:TASK_KIND_LONG_FORM}"), testing::Pair(4000, 1));
  EXPECT_EQ(service.Metric(R"(contextd_output_options_total{agent="inline",option="long_form")"), 1);
  chat.budget().set_output(900);
  EXPECT_EQ(limit("output{kind:TASK_KIND_LONG_FORM}").first, 900);
}

TEST(Output, FollowsASchemaOrChoicesThatAreCounted) {
  const Service service;
  const Chat chat(service, "output{schema_json:" + Literal(kSchema) + "}");
  const Context shaped = chat.Assemble({User("Where?")});
  EXPECT_EQ(
      shaped.body["response_format"].Dump(),
      absl::StrCat(R"({"type":"json_schema","json_schema":{"name":"reply","schema":)", kSchema, R"(,"strict":true}})"));
  const Context free = chat.Assemble({}, "output{schema_json:''}");
  EXPECT_TRUE(free.body["response_format"].is_null());
  EXPECT_EQ(shaped.reply.input_tokens() - free.reply.input_tokens(), Counter().Count(kSchema));
  EXPECT_THAT(chat.Assemble({}, "output{choices:['是','否']}").body["response_format"].Dump(),
              HasSubstr(R"("enum":["是","否"])"));
  // Strict mode would refuse an open object.
  EXPECT_THAT(chat.Assemble({}, R"(output{schema_json:'{"type":"object"}'})").body["response_format"].Dump(),
              HasSubstr(R"("strict":false)"));
  const std::string params = R"(params_json:'{"response_format":{"type":"text"}}')";
  EXPECT_EQ(chat.Assemble({}, params).body["response_format"].Dump(), R"({"type":"text"})");
  EXPECT_THAT(chat.TryAssemble({}, params + " output{choices:'a'}"), IsInvalid("set only one"));
}

TEST(Output, SchemaGoesInAnInstructionForAModelWithoutTheField) {
  const Service service;
  const Context context = Chat(service).Assemble(
      {User("Where?")}, "model:'deepseek-chat' task:'Guess.' output{schema_json:" + Literal(kSchema) + "}");
  EXPECT_EQ(context.body["response_format"].Dump(), R"({"type":"json_object"})");
  EXPECT_THAT(context.texts, ElementsAre("Where?", HasSubstr(kSchema), HasSubstr("<task>")));
}

TEST(Output, BrevityIsCachedForAnAgentAndFollowsTheRequestForACall) {
  const Service service;
  EXPECT_THAT(Chat(service, "system:'Help.' output{brief:true}").Assemble({User("Why?")}).texts,
              ElementsAre(HasSubstr("Help.\n\nBe brief"), "Why?"));
  const Chat chat(service, "", "bo");
  EXPECT_THAT(chat.Assemble({User("为什么？")}, "output{brief:true}").texts,
              ElementsAre("为什么？", HasSubstr("简洁")));
  EXPECT_THAT(chat.Assemble().texts, ElementsAre("为什么？"));
}

TEST(SoftLimit, ComesWithAWrapUpBelowTheHardLimit) {
  const Service service;
  const Chat chat(service, "output{soft_limit{}}");
  const Context context = chat.Assemble({User("Tell me a story")});
  const auto figures = [](const Context& of) {
    const v1::SoftLimit& limit = of.reply.soft_limit();
    return std::vector{limit.soft_tokens(), limit.hard_tokens(), limit.finish_tokens()};
  };
  EXPECT_THAT(figures(context), ElementsAre(500, 600, 50));
  EXPECT_EQ(context.body["max_completion_tokens"].AsInteger(), 600);
  const std::string wrap_up = context.reply.soft_limit().message();
  EXPECT_THAT(wrap_up, HasSubstr("within 50 tokens"));

  const Context next = chat.Assemble(
      {Assistant("Once upon")}, R"(turn{interrupted:true} params_json:'{"max_tokens":100}' task:)" + Literal(wrap_up));
  EXPECT_TRUE(next.Extends(context));
  EXPECT_THAT(next.texts.back(), HasSubstr(wrap_up));
  EXPECT_THAT(figures(next), ElementsAre(84, 100, 8));
  EXPECT_THAT(chat.Assemble({User("再讲一个")}).reply.soft_limit().message(), HasSubstr("收尾"));
}

std::string Tasks(int count, int output_tokens) {
  return Repeat(absl::StrCat(R"(tasks{text:'Translate "</task>" into 中文' output_tokens:)", output_tokens, "}"),
                count);
}

TEST(PackTasks, FillsAsFewRequestsAsFitSixtyPercentOfTheOutputLimit) {
  const Service service;
  const std::string head =
      "model:'gpt-4o' format:FORMAT_OPENAI_CHAT agent{safety:'Be safe.' budget{output:1000} system:" +
      Literal(Prose(200)) + "}";
  // In the order given, the short ones would share a request and leave each long one alone.
  const auto reply = service.Call<v1::PackTasksResponse>(head + Tasks(3, 170) + Tasks(3, 390));
  ASSERT_EQ(reply.packs_size(), 3);
  std::vector<std::string> ids;
  int64_t tokens = 0;
  for (const v1::Pack& pack : reply.packs()) {
    ids.insert(ids.end(), pack.task_ids().begin(), pack.task_ids().end());
    tokens += pack.input_tokens();
    EXPECT_LE(pack.expected_output_tokens(), 600);
    const Json body = Json::Parse(pack.request_json()).value();
    EXPECT_EQ(body["max_completion_tokens"].AsInteger(), 1000);
    EXPECT_EQ(body["response_format"]["json_schema"]["strict"].text, "true");
    EXPECT_THAT(body["messages"].items[1]["content"].text,
                AllOf(HasSubstr(R"({"id":")" + pack.task_ids(1)), HasSubstr("&lt;/task>")));
  }
  EXPECT_THAT(ids, testing::UnorderedElementsAre("1", "2", "3", "4", "5", "6"));
  EXPECT_LT(tokens, reply.separate_input_tokens());
  EXPECT_EQ(service.Metric("contextd_packed_tasks_total"), 6);

  EXPECT_EQ(service.Call<v1::PackTasksResponse>(head + Tasks(1, 800) + Tasks(1, 10)).warnings_size(), 1);
  EXPECT_THAT(service.Try<v1::PackTasksResponse>(head + Tasks(1, 2000)),
              FailsWith(absl::StatusCode::kFailedPrecondition, "tasks[0]"));
  EXPECT_THAT(service.Try<v1::PackTasksResponse>(head + Repeat("tasks{id:'a' text:'b'}", 2)), IsInvalid("used twice"));
}

TEST(PackTasks, PointsASchemasReferencesToItselfAtTheAnswer) {
  const std::string tree = R"({"type":"object","properties":{"parts":{"type":"array","items":{"$ref":"#"}}}})";
  const auto reply = Service().Call<v1::PackTasksResponse>("model:'gpt-4o' agent{output{schema_json:" + Literal(tree) +
                                                           "}}" + Tasks(2, 1));
  EXPECT_THAT(reply.packs(0).output_schema_json(),
              HasSubstr(R"("$ref":"#/properties/answers/items/properties/answer")"));
}

TEST(PackTasks, KeepsEachRequestWithinMaxInput) {
  const Service service;
  const auto reply = service.Call<v1::PackTasksResponse>(
      "model:'gpt-4o' agent{budget{max_input:300} output{choices:['x','y']}}" + Tasks(60, 1));
  EXPECT_GT(reply.packs_size(), 3);
  for (const v1::Pack& pack : reply.packs()) {
    EXPECT_LE(pack.input_tokens(), 300);
    EXPECT_THAT(pack.output_schema_json(), HasSubstr(R"("enum":["x","y"])"));
  }
}

}  // namespace
}  // namespace contextd::test
