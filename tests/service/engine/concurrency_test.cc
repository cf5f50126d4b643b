// Many calls at once on one engine. `make tsan` runs this under ThreadSanitizer.

#include <gtest/gtest.h>

#include <thread>

#include "service/engine/engine.h"
#include "tests/support/files.h"
#include "tests/support/messages.h"

namespace contextd::test {
namespace {

constexpr int kThreads = 6;
constexpr int kTurns = 25;

template <typename Request>
Request About(const std::string& user, const std::string& session) {
  Request request;
  request.set_user_id(user);
  request.set_session_id(session);
  return request;
}

class EngineUnderLoad : public ::testing::Test {
 protected:
  // With a budget so small that it folds every few turns, and tools that must be routed.
  absl::Status Talk(const std::string& user, const std::string& session, unsigned seed) {
    auto request = About<v1::AssembleContextRequest>(user, session);
    request.set_model(seed % 2 == 0 ? "gpt-4o" : "claude-sonnet-5");
    request.set_format(seed % 2 == 0 ? v1::FORMAT_OPENAI_CHAT : v1::FORMAT_ANTHROPIC);
    request.set_recall(v1::RECALL_MODE_ALWAYS);
    request.mutable_agent()->mutable_budget()->set_history(400);
    request.mutable_agent()->mutable_budget()->set_tools(400);
    request.mutable_agent()->set_tools_json(Array({Tool("first", Prose(150, 1)), Tool("second", Prose(150, 2)),
                                                   Tool("third", Prose(150, 3)), Tool("lookup", "Finds an order.")}));
    request.mutable_turn()->set_format(v1::FORMAT_OPENAI_CHAT);
    request.mutable_turn()->set_messages_json(Array({Assistant(Prose(40, seed)), User(Prose(20, seed + 1))}));
    CallContext call("tenant");
    return engine_->turns().Assemble(call, request).status();
  }

  absl::Status KeepMemories(const std::string& user, unsigned seed) {
    CallContext call("tenant");
    v1::PutMemoryRequest put;
    put.set_user_id(user);
    put.mutable_memory()->set_text(Prose(10, seed));
    RETURN_IF_ERROR(engine_->memories().Put(call, put).status());
    v1::SearchMemoriesRequest search;
    search.set_user_id(user);
    search.set_query(Prose(10, seed));
    return engine_->memories().Search(call, search).status();
  }

  absl::Status Erase(const std::string& user) {
    CallContext call("tenant");
    v1::EraseUserRequest request;
    request.set_user_id(user);
    return engine_->memories().Erase(call, request).status();
  }

  int64_t MessagesIn(const std::string& user, const std::string& session) {
    CallContext call("tenant");
    return engine_->sessions().Get(call, About<v1::GetSessionRequest>(user, session)).value().session().last_sequence();
  }

  void Work(int thread) {
    for (int turn = 0; turn < kTurns; ++turn) {
      const unsigned seed = (thread * kTurns) + turn;
      EXPECT_EQ(Talk("ann", "shared", seed), absl::OkStatus());
      EXPECT_EQ(Talk("ann", std::to_string(thread), seed), absl::OkStatus());
      EXPECT_EQ(KeepMemories("ann", seed), absl::OkStatus());
      EXPECT_EQ(turn % 5 == 4 ? Erase("bob") : Talk("bob", "erased", seed), absl::OkStatus());
    }
  }

  const TempFolder folder_;
  const std::unique_ptr<Engine> engine_ =
      Engine::Create({.store = {.data_dir = folder_.path()}, .assets_dir = InBuild("assets")}).value();
};

TEST_F(EngineUnderLoad, EveryCallSucceedsAndNoTurnIsLost) {
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) threads.emplace_back([this, thread] { Work(thread); });
  threads.clear();
  EXPECT_EQ(MessagesIn("ann", "shared"), 2 * kTurns * kThreads);
  for (int thread = 0; thread < kThreads; ++thread) EXPECT_EQ(MessagesIn("ann", std::to_string(thread)), 2 * kTurns);
}

}  // namespace
}  // namespace contextd::test
