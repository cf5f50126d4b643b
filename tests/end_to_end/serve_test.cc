// The process: flags, logs, health, reflection and metrics.

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>

#include "absl/strings/str_split.h"
#include "tests/support/chat.h"

namespace contextd::test {
namespace {

// Sends one message to a method that the project has no stub for, and returns the first reply's bytes.
std::string Exchange(const Service& service, const char* method, const std::string& bytes) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  grpc::GenericStub stub(grpc::CreateCustomChannel(service.address(), grpc::InsecureChannelCredentials(), arguments));
  grpc::ClientContext context;
  grpc::CompletionQueue queue;
  const grpc::Slice slice(bytes);
  grpc::ByteBuffer reply;
  grpc::Status status;
  const auto call = stub.PrepareUnaryCall(&context, method, grpc::ByteBuffer(&slice, 1), &queue);
  call->StartCall();
  call->Finish(&reply, &status, nullptr);
  void* tag = nullptr;
  bool ok = false;
  grpc::Slice whole;
  if (!queue.Next(&tag, &ok) || !status.ok() || !reply.DumpToSingleSlice(&whole).ok()) return status.error_message();
  return {whole.begin(), whole.end()};
}

TEST(Serve, AnswersHealthChecksAndReflection) {
  const Service service;
  EXPECT_EQ(Exchange(service, "/grpc.health.v1.Health/Check", ""), "\x08\x01");  // status: SERVING
  constexpr const char* kReflection = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo";
  const std::string name = "contextd.v1.ContextService";
  EXPECT_THAT(Exchange(service, kReflection, "\x3a\x01*"), HasSubstr(name));  // list_services
  EXPECT_THAT(Exchange(service, kReflection, "\x22\x1a" + name),
              HasSubstr("AssembleContext"));  // file_containing_symbol
}

TEST(Serve, PrintsHelpAndItsVersion) {
  EXPECT_THAT(RunContextd({"--version"}).out, ::testing::MatchesRegex("contextd [0-9.]+\n"));
  EXPECT_THAT(RunContextd({"serve", "--help"}).out, AllOf(HasSubstr("--data_dir"), HasSubstr("CONTEXTD_DATA_DIR")));
  EXPECT_NE(RunContextd({"serve", "--no_such_flag"}).code, 0);
}

TEST(Serve, TakesFlagsFromTheEnvironmentUnlessTheyAreGiven) {
  Service service({}, {"CONTEXTD_AGENTS_DIR=" + InSource("examples/agents").string()});
  EXPECT_TRUE(service.Try<v1::GetAgentResponse>("agent_id:'support'").ok());
  const TempFolder empty;
  service.flags = {"--agents_dir=" + empty.path()};
  service.Restart();
  EXPECT_FALSE(service.Try<v1::GetAgentResponse>("agent_id:'support'").ok());
}

TEST(Serve, RefusesAPortInUseAndAnOpenAddress) {
  const Service service;
  const TempFolder data;
  const auto error = [&](const std::string& address) {
    return RunContextd({"serve", "--listen=" + address, "--metrics_listen=127.0.0.1:0", "--data_dir=" + data.path()})
        .err;
  };
  EXPECT_THAT(error(service.address()), HasSubstr("is the port in use?"));
  EXPECT_THAT(error("0.0.0.0:0"), HasSubstr("--allow_unauthenticated"));
}

TEST(Serve, LogsJsonLinesWithoutUsersTextAndStopsCleanly) {
  Service service({"--log_level=debug"});
  const Chat chat(service, "", "private-user");
  chat.Assemble({User("private words")});
  EXPECT_FALSE(chat.TryAppend({Result("private-id", "private words")}).ok());
  EXPECT_EQ(service.Stop(SIGTERM), 0);
  const std::string log = service.process().err();
  EXPECT_THAT(log, AllOf(HasSubstr(R"("code":"INVALID_ARGUMENT")"), Not(HasSubstr("private"))));
  for (const absl::string_view line : absl::StrSplit(log, '\n', absl::SkipEmpty())) {
    EXPECT_TRUE(Json::Parse(line).value()["event"].is_string()) << line;
  }
}

TEST(Serve, WithoutItsModelSaysSoAndRecallsByKeyword) {
  const TempFolder assets;
  for (const std::string name : {"o200k_base.tiktoken", "cl100k_base.tiktoken"}) {
    std::filesystem::create_symlink(InBuild("assets") / name, assets.path() + "/" + name);
  }
  const Service service({"--assets_dir=" + assets.path()});
  EXPECT_THAT(service.process().err(), HasSubstr("NO EMBEDDING MODEL"));
  EXPECT_EQ(service.Metric("contextd_embedder_loaded"), 0);
  Chat(service, "", "ann", "old").Append({User("My boat is called Petrel.")});
  EXPECT_THAT(Chat(service).Assemble({User("What is my boat called?")}).text, HasSubstr("Petrel"));
}

TEST(Metrics, AgreeWithTheRepliesAndHoldNoIds) {
  const Service service;
  Chat chat(service, "budget{history:500} system:" + Literal(Prose(1200)), "private-user", "private-session");
  chat.SetTools({Tool("lookup", "Looks.")});
  const Context first = chat.Assemble({User("Never guess.")});
  const Context second = chat.Assemble({Calls({{"c"}}), Result("c", Rows(300))});
  chat.Append({Assistant("Done.")},
              absl::StrCat(R"(usage_json:'{"prompt_tokens":)", second.reply.input_tokens(),
                           R"(,"completion_tokens":7,"prompt_tokens_details":{"cached_tokens":1024}}')"));
  EXPECT_FALSE(chat.TryAppend({}).ok());

  const std::string agent = R"({agent="inline")";
  for (const auto& [sample, value] : std::map<std::string, int64_t>{
           {"input_tokens_sum", first.reply.input_tokens() + second.reply.input_tokens()},
           {"input_tokens_count", 2},
           {"slot_tokens_total" + agent + R"(,slot="system")", 2 * first.slot(v1::SLOT_SYSTEM).tokens()},
           {"slot_tokens_total" + agent + R"(,slot="history_summaries")", second.reply.summary_tokens()},
           {"slot_tokens_total" + agent + R"(,slot="history_)", second.slot(v1::SLOT_HISTORY).tokens()},
           {"prompt_cache_expected_tokens_total", second.reply.expected_cached_tokens()},
           {"prompt_cache_reported_tokens_total", 1024},
           {"output_tokens_total", 7},
           {"saved_tokens_total", second.reply.full_history_tokens() - second.reply.input_tokens()},
           {"folds_total", 1},
           {"gate_decisions_total", 1},
           {R"(rpc_requests_total{code="INVALID_ARGUMENT",method="AppendTurn")", 1},
           {"rpc_duration_seconds_count", 4}}) {
    EXPECT_EQ(service.Metric("contextd_" + sample), value) << sample;
  }
  EXPECT_GT(second.reply.expected_cached_tokens(), 1200);
  EXPECT_NEAR(service.Metric("contextd_slot_ratio"), 1, 1e-6);
  EXPECT_NEAR(
      service.Metric("contextd_tool_result_tokens_total" + agent + R"(,stage="stored",tenant="default",tool="lookup")"),
      Counter().Count(Rows(300)), 10);
  EXPECT_THAT(service.Metrics(), Not(HasSubstr("private")));
}

}  // namespace
}  // namespace contextd::test
