#include "absl/strings/str_cat.h"
#include "tests/service/assembly/workbench.h"
#include "tests/support/messages.h"

namespace contextd::test {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

struct Work {
  int folds = 0;
  int first_fold = 0;
  int largest = 0;
  // As a share of sending everything, with a cache read at a tenth and a write at 1.25.
  double cost = 0;
};

Work RunLoop(Workbench& bench, int calls) {
  Work work;
  double whole = 0;
  int64_t before = 0;
  bench.Say(v1::ROLE_USER, "Tidy the reports.");
  for (int call = 1; call <= calls; ++call) {
    bench.UseTool("lookup", absl::StrCat("{\"page\":", call, "}"), Prose(700, call));
    const v1::AssembleContextResponse reply = bench.Assemble();
    EXPECT_EQ(bench.Assemble().request_json(), reply.request_json()) << "a retry of call " << call;
    EXPECT_THAT(reply.warnings(), IsEmpty());
    if (Folded(reply) && ++work.folds == 1) work.first_fold = call;
    work.largest = std::max(work.largest, reply.input_tokens());
    work.cost += (1.25 * reply.input_tokens()) - (1.15 * reply.expected_cached_tokens());
    whole += (1.25 * reply.full_history_tokens()) - (1.15 * std::exchange(before, reply.full_history_tokens()));
  }
  work.cost /= whole;
  return work;
}

Work RunLoop(const std::string& fields, const std::string& model, int calls) {
  Workbench bench("profile:'auto' " + fields, model);
  return RunLoop(bench, calls);
}

TEST(AutoProfile, SendsAShortSessionAsItIsWithEveryToolInOrderAndNoLimit) {
  std::vector<std::string> tools;
  for (int i = 40; i > 0; --i) tools.push_back(Tool(absl::StrCat("tool_", i), Prose(400, i)));
  Workbench bench(absl::StrCat("profile:'auto' system:'", Prose(5000), "' tools_json:", Quoted(Array(tools))));
  bench.Say(v1::ROLE_USER, Prose(3000, 1));
  bench.UseTool("tool_7", "{}", Rows(600));
  const v1::AssembleContextResponse reply = bench.Assemble();
  const Json body = Json::Parse(reply.request_json()).value();
  EXPECT_EQ(body["tools"].Dump(), Json::Parse(Array(tools))->Dump());
  EXPECT_EQ(body["messages"].items.back()["content"].text, Rows(600));
  EXPECT_TRUE(body["max_completion_tokens"].is_null());
  EXPECT_THAT(reply.omissions(), IsEmpty());
}

TEST(AutoProfile, LimitsTheReplyOnlyWhereTheCallerOrTheProviderWantsThat) {
  const auto body = [](const std::string& fields, const std::string& model, v1::Format format) {
    Workbench bench("profile:'auto' " + fields, model, format);
    bench.Say(v1::ROLE_USER, "Hi");
    return bench.Assemble().request_json();
  };
  EXPECT_THAT(body("", "gpt-5", v1::FORMAT_OPENAI_RESPONSES), Not(HasSubstr("max_output")));
  EXPECT_THAT(body("", "gemini-2.5-pro", v1::FORMAT_GEMINI), Not(HasSubstr("maxOutput")));
  EXPECT_THAT(body("", "claude-sonnet-4-5", v1::FORMAT_ANTHROPIC), HasSubstr(R"("max_tokens":16000)"));
  EXPECT_THAT(body("budget{output:99}", "gpt-5", v1::FORMAT_OPENAI_RESPONSES), HasSubstr(R"("max_output_tokens":99)"));
}

TEST(AutoProfile, RoutesToolsThatCannotFitTheWindow) {
  std::vector<std::string> tools;
  tools.reserve(30);
  for (int i = 0; i < 30; ++i) tools.push_back(Tool(absl::StrCat("tool_", i), Prose(400, i)));
  Workbench bench(absl::StrCat("profile:'auto' tools_json:", Quoted(Array(tools))), "gpt-4");
  bench.Say(v1::ROLE_USER, "Hi");
  EXPECT_LT(bench.Assemble().input_tokens(), 6144);
  EXPECT_TRUE(bench.session.frame().routed());
}

TEST(AutoProfile, FoldsWhenThatPaysAtTheModelsOwnPrices) {
  const Work cheap_reads = RunLoop("", "gpt-5", 160);
  const Work dear_reads = RunLoop("", "gpt-4o", 60);
  EXPECT_GT(cheap_reads.first_fold, dear_reads.first_fold);
  EXPECT_GT(dear_reads.first_fold, 20);
  EXPECT_LT(cheap_reads.cost, 0.6);
}

TEST(AutoProfile, AnAgentThatOnlySetsItsHistoryFillsThatBeforeItFolds) {
  Workbench bench("profile:'' budget{history:90000}");
  for (int step = 0; step < 20; ++step) {
    bench.Say(v1::ROLE_USER, Prose(2000, step));
    bench.Say(v1::ROLE_ASSISTANT, "Noted.");
  }
  const v1::AssembleContextResponse reply = bench.Assemble();
  EXPECT_GT(reply.input_tokens(), 30'000);
  EXPECT_FALSE(Folded(reply));
}

TEST(AutoProfile, DetailTradesCostForWhatIsKept) {
  const Work little = RunLoop("history{detail:1}", "gpt-5", 100);
  const Work much = RunLoop("history{detail:6}", "gpt-5", 100);
  EXPECT_LT(little.cost, much.cost);
  EXPECT_GT(little.folds, much.folds);
  v1::Agent fixed;
  fixed.set_profile("default");
  fixed.mutable_history()->set_detail(3);
  EXPECT_THAT(std::string(Agent::Compile(fixed, TheCatalog()).status().message()), HasSubstr("profile: auto"));
}

TEST(AutoProfile, StaysWellInsideASmallWindow) { EXPECT_LT(RunLoop("", "gpt-3.5-turbo", 60).largest, 16385 * 0.6); }

TEST(AutoProfile, FoldsEarlyOnceTheCacheHasExpiredUnlessTheSessionIsShort) {
  for (const int calls : {10, 32}) {
    Workbench bench("profile:'auto'", "gpt-5");
    ASSERT_EQ(RunLoop(bench, calls).folds, 0);
    bench.seconds += 7200;
    bench.Say(v1::ROLE_USER, "I'm back.");
    const v1::AssembleContextResponse reply = bench.Assemble();
    EXPECT_EQ(Folded(reply), calls == 32);
    EXPECT_EQ(::testing::Value(reply.epoch_causes(), Contains(v1::EPOCH_CAUSE_CACHE_EXPIRED)), calls == 32);
  }
}

}  // namespace
}  // namespace contextd::test
