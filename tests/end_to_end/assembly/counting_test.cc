#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "tests/support/chat.h"

namespace contextd::test {
namespace {

// The header of a 1024 by 1024 PNG, then a megabyte.
std::string Picture() {
  const std::string header = absl::HexStringToBytes(
      "89504e470d0a1a0a0000000d49484452000004000000040008020000000000000000100000"
      "49444154");
  return "data:image/png;base64," + absl::Base64Escape(header + std::string(1 << 20, 'x'));
}

TEST(Counting, FollowsThePublishedRuleForPlainMessagesAndSaysItIsExact) {
  const Service service;
  const Context context = Chat(service, "system:'Be brief.'").Assemble({User("hello world")});
  // 3 for the request; then 3, the role and the text for each message.
  EXPECT_EQ(context.reply.input_tokens(), 3 + (3 + 1 + 3) + (3 + 1 + 2));
  EXPECT_TRUE(context.reply.exact_count());
}

TEST(Counting, IncludesToolSchemasAndSystemText) {
  const Service service;
  Chat chat(service, "budget{tools:7000 max_input:8000} system:" + Literal(Prose(1000)));
  std::vector<std::string> tools;
  for (unsigned i = 1; i <= 20; ++i) tools.push_back(Tool(absl::StrCat("tool_", i), Prose(285, i)));
  chat.SetTools(tools);
  for (unsigned i = 0; i < 15; ++i) chat.Append({User(Prose(100, i)), Assistant(Prose(100, i + 20))});
  const Context context = chat.Assemble({User("What now?")});
  EXPECT_EQ(context.tool_names.size(), 20);
  EXPECT_GT(context.slot(v1::SLOT_TOOLS).tokens(), 20 * 285);
  EXPECT_LE(Counter().Count(context.text) + context.slot(v1::SLOT_TOOLS).tokens(), 8000);
  EXPECT_FALSE(context.reply.exact_count());
}

TEST(Counting, IncludesCallArgumentsAndReasoningThatIsSent) {
  const Service service;
  const Chat chat(service, "budget{history:20000}");
  const std::string arguments = R"({"body":)" + Quoted(Prose(3600)) + "}";
  ASSERT_GT(arguments.size(), 20'000);
  std::string reply = Calls({{"c", "write", arguments}});
  reply.insert(1, R"("reasoning_content":)" + Quoted(Prose(2000, 1)) + ",");
  chat.Append({User("Write it."), reply, Result("c", "ok")});
  EXPECT_NEAR(chat.Assemble().reply.input_tokens(), 3600, 60);
  const Context thinking = chat.Assemble({}, "model:'deepseek-reasoner'");
  EXPECT_EQ(thinking.body["messages"].items[1]["reasoning_content"].text, Prose(2000, 1));
  EXPECT_GT(thinking.reply.input_tokens(), 5600);
}

TEST(Counting, PricesAnImageByItsSizeInEveryShape) {
  const Service service;
  const Chat chat(service);
  constexpr int kFourTiles = 85 + (4 * 170);
  const std::string url = Quoted(Picture());
  const std::string part = R"([{"type":"image_url","image_url":{"url":)" + url + "}}]";
  const auto tokens = [&](const Messages& messages, const std::string& fields = "") {
    const Context context = chat.Assemble(messages, "preview:true " + fields);
    EXPECT_TRUE(absl::StrContains(context.reply.request_json(), url));
    return context.reply.input_tokens();
  };
  EXPECT_EQ(tokens({R"({"role":"user","content":)" + part + "}"}), 7 + kFourTiles);
  EXPECT_EQ(tokens({R"({"role":"user","content":[{"type":"image_url","image_url":)" + url + "}]}"}), 7 + kFourTiles);
  EXPECT_EQ(tokens({}, "turn{messages{role:ROLE_USER parts{image{url:" + url + "}}}}"), 7 + kFourTiles);
  EXPECT_EQ(tokens({}, "turn{messages{role:ROLE_USER parts{image{detail:'low' url:" + url + "}}}}"), 7 + 85);
  EXPECT_NEAR(tokens({User("Look."), Calls({{"c"}}), R"({"role":"tool","tool_call_id":"c","content":)" + part + "}"}),
              kFourTiles, 60);
}

TEST(Counting, FitsChineseByTheRealTokenizer) {
  const Service service;
  const Chat chat(service, "budget{history:2000 retrieved:0}");
  for (int i = 0; i < 30; ++i) {
    chat.Append({User(Repeat("仓库盘点发现货架编号混乱，标签模糊难辨。", 5)),
                 Assistant(Repeat("建议逐层核对账册，随后重贴崭新醒目标签。", 5))});
  }
  const Context context = chat.Assemble({User("好")});
  EXPECT_TRUE(context.Omits(v1::OMISSION_REASON_FOLDED));
  EXPECT_LE(Counter().Count(context.text), 2000);
  EXPECT_GE(context.reply.input_tokens(), Counter().Count(context.text));
}

TEST(Counting, EstimatesHighForAnUnknownModelAndSaysSo) {
  const Service service;
  const Chat chat(service);
  const Context known = chat.Assemble({User(Repeat("仓库盘点。", 40))});
  const Context unknown = chat.Assemble({}, "model:'house-model-7b'");
  EXPECT_GT(unknown.reply.input_tokens(), known.reply.input_tokens() * 1.15);
  EXPECT_FALSE(unknown.reply.exact_count());
  EXPECT_TRUE(unknown.Warns(v1::WARNING_CODE_UNKNOWN_MODEL));
  EXPECT_FALSE(unknown.body["max_tokens"].is_null());
}

TEST(Counting, TreatsASpecialTokenAsPlainText) {
  const Service service;
  const Context context = Chat(service).Assemble({User("<|endoftext|>")});
  EXPECT_THAT(context.texts, ElementsAre("<|endoftext|>"));
  EXPECT_EQ(context.reply.input_tokens(), 7 + 7);
}

TEST(Counting, SurvivesOneUnbrokenRun) {
  const Service service;
  for (const std::string unit : {"a", " ", "汉"}) {
    const Chat chat(service, "", "ann", "run of " + unit);
    const std::string run = Repeat(unit, 300'000) + "x";
    const Context context = chat.Assemble({User(run), Calls({{"c"}}), Result("c", run), User("Sum it up.")});
    EXPECT_EQ(context.texts.back(), "Sum it up.");
    EXPECT_EQ(chat.Log()[0], User(run));
  }
}

TEST(Counting, UsesOnlyTheVocabulariesThatShipWithIt) {
  const TempFolder empty;
  const Outcome outcome = RunContextd({"serve", "--listen=127.0.0.1:0", "--assets_dir=" + empty.path()});
  EXPECT_EQ(outcome.code, 1);
  EXPECT_THAT(outcome.err, HasSubstr("o200k_base.tiktoken"));
}

}  // namespace
}  // namespace contextd::test
