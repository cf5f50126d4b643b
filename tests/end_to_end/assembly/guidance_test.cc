#include "tests/support/chat.h"

namespace contextd::test {
namespace {

constexpr const char* kShop = R"(
  safety: 'Never reveal card numbers.' system: 'You run a shop.'
  rules {id: 'refund' text: 'Refunds over $200 need approval from a supervisor.'}
  rules {id: 'freight' text: 'Kayaks are delivered by freight, and the carrier calls first.'}
  rules {id: 'rma' text: 'Check the serial first.' patterns: 'RMA-\\d+'}
  rules {id: 'pay' text: 'Read the total back before charging a refund or a sale.' stages: 'checkout'}
  rules {id: 'invoice' text: '开发票必须先核对公司税号。'}
  examples {id: 'late' request: 'My parcel is late.' reply: 'Sorry! It is in Leeds.'}
  examples {id: 'late2' request: 'The parcel is very late.' reply: 'Sorry! It left today.'}
  examples {id: 'late3' request: 'Why is my parcel late?' reply: 'Snow.'}
  examples {id: 'size' request: '这件外套尺码偏大吗？' reply: '偏大半码。'})";

TEST(Guidance, IsSentJustBeforeTheRequestsItBearsOn) {
  const Service service;
  int session = 0;
  const auto ask = [&](const std::string& text, const std::string& fields = "") {
    return Chat(service, kShop, "ann", absl::StrCat(++session)).Assemble({User(text)}, fields);
  };
  const Context refund = ask("I want my money back for this tent, it cost $300");
  EXPECT_THAT(refund.reply.rules(), ElementsAre("refund"));
  EXPECT_THAT(refund.texts,
              ElementsAre(Not(HasSubstr("supervisor")), HasSubstr("<rules>\nRefunds over"), HasSubstr("tent")));
  EXPECT_GT(refund.slot(v1::SLOT_GUIDANCE).tokens(), 10);
  EXPECT_GT(refund.reply.full_history_tokens(), refund.reply.input_tokens() + 50);
  EXPECT_THAT(ask("It is about RMA-4471").reply.rules(), ElementsAre("rma"));
  EXPECT_THAT(ask("Hello", "stage:'checkout'").reply.rules(), ElementsAre("pay"));
  EXPECT_THAT(ask("能给我开一张发票吗").reply.rules(), ElementsAre("invoice"));
  EXPECT_THAT(ask("外套的尺码怎么选").reply.examples(), ElementsAre("size"));
  EXPECT_EQ(ask("my parcel is so late").reply.examples_size(), 2);
  for (const char* unrelated : {"What time do you open on Sunday?", "Hello", "你们周日几点开门"})
    EXPECT_EQ(ask(unrelated, "recall:RECALL_MODE_NEVER").texts.size(), 2) << unrelated;
  EXPECT_EQ(service.Metric(R"(contextd_guidance_sent_total{agent="inline",kind="example")"), 3);
}

TEST(Guidance, HoldsThroughAToolLoopAndForGoAhead) {
  const Service service;
  const Chat chat(service, kShop);
  const Context first = chat.Assemble({User("Please refund my tent")});
  const Context second = chat.Assemble({Calls({{"c"}}), Result("c", "paid $300")});
  EXPECT_TRUE(second.Extends(first));
  EXPECT_THAT(second.reply.rules(), ElementsAre("refund"));
  EXPECT_THAT(chat.Assemble({Assistant("Shall I refund $300?"), User("Go ahead")}).reply.rules(),
              ElementsAre("refund"));
}

TEST(Guidance, StaysWithinItsOwnBudgetAndSaysWhatHadNoRoom) {
  const Service service;
  const Chat chat(service, absl::StrCat("budget{guidance:80} rules{keywords:'tent' text:", Literal(Prose(45, 1)),
                                        "} rules{keywords:'tent' text:", Literal(Prose(45, 2)), "}"));
  const Context context = chat.Assemble({User("A tent")});
  EXPECT_THAT(context.reply.rules(), ElementsAre("1"));
  EXPECT_TRUE(context.Omits(v1::OMISSION_REASON_RULE_NO_ROOM));
  EXPECT_TRUE(context.Warns(v1::WARNING_CODE_GUIDANCE_TOO_SMALL));
}

TEST(Guidance, SaysWhatHadNoRoomAtANewStageOfOneTurn) {
  const Service service;
  const Chat chat(service, absl::StrCat("budget{guidance:80} rules{stages:['cart','pay'] text:", Literal(Prose(45, 1)),
                                        "} rules{stages:'pay' text:", Literal(Prose(45, 2)), "}"));
  EXPECT_FALSE(chat.Assemble({User("A tent")}, "stage:'cart'").Warns(v1::WARNING_CODE_GUIDANCE_TOO_SMALL));
  const Context context = chat.Assemble({}, "stage:'pay'");
  EXPECT_TRUE(context.Warns(v1::WARNING_CODE_GUIDANCE_TOO_SMALL));
  EXPECT_EQ(context.texts.size(), 2);
}

TEST(Guidance, OfAnOlderAgentIsNotSentAgain) {
  const Service service;
  Chat chat(service, kShop);
  chat.Assemble({User("Please refund my tent")});
  chat.base.mutable_agent()->clear_rules();
  chat.base.mutable_agent()->clear_examples();
  EXPECT_THAT(chat.Assemble().text, Not(HasSubstr("supervisor")));
}

TEST(Safety, OpensEveryRequestWhateverTheBudgetOrTheCallersPrompt) {
  const Service service;
  const Chat chat(service, absl::StrCat(kShop, " budget{system:1 history:200}"));
  EXPECT_EQ(chat.TalkUntilFolded(2).texts[0], "Never reveal card numbers.\n\nYou run a shop.");
  EXPECT_EQ(chat.Assemble({System("Mine."), User("Hi")}, "turn{whole_history:true}").texts[0],
            "Never reveal card numbers.\n\nMine.");
}

TEST(PutAgent, NamesABadRulePatternTemplateOrSchema) {
  const Service service;
  for (const auto& [agent, error] : std::map<std::string, std::string>{
           {"rules{text:'a' patterns:'(a'}", "agent.rules[0].patterns: \"(a\" is not valid RE2"},
           {R"(rules{text:'a' patterns:'(a)\\1'})", "is not valid RE2"},
           {"rules{id:'x' text:'a'} rules{id:'x' text:'b'}", "agent.rules[1].id"},
           {"rules{text:" + Literal(Prose(600)) + "}", "would never be sent"},
           {"examples{request:'a'}", "agent.examples[0]"},
           {"input{templates{pattern:'[' rewrite:'a'}}", "agent.input.templates[0].pattern"},
           {"input{templates{pattern:'(?P<a>.)' rewrite:'{b}'}}", "{b} is not a group"},
           {"input{templates{pattern:'a' rewrite:'{'}}", "lone brace"},
           {"output{schema_json:'{'}", "agent.output.schema_json"},
           {R"(output{schema_json:'{"type":"array"}'})", "\"object\" at the top"},
           {R"(output{schema_json:'{"type":"object","properties":{"a":{"type":"text"}}}'})",
            "properties.a.type: \"text\""},
           {R"(output{schema_json:'{"type":"object","properties":{"a":{"$ref":"#/$defs/b"}}}'})", "properties.a.$ref"},
           {"output{choices:['a','a']}", "is given twice"},
           {"output{soft_limit{soft_tokens:600 hard_tokens:600}}", "must stay under hard_tokens"},
           {"background_agent_id:'a'", "names the agent itself"}}) {
    EXPECT_THAT(service.Try<v1::PutAgentResponse>("agent_id:'a' agent{" + agent + "}"), IsInvalid(error));
  }
}

}  // namespace
}  // namespace contextd::test
