#include <sys/resource.h>

#include <atomic>
#include <thread>

#include "absl/strings/str_cat.h"
#include "memory/store/sqlite.h"
#include "tests/support/await.h"
#include "tests/support/chat.h"

namespace contextd::test {
namespace {

TEST(Durability, EveryAcknowledgedTurnSurvivesKill9) {
  Service service;
  for (int round = 1; round <= 5; ++round) {
    const auto chat = [&](int writer) { return Chat(service, "", "ann", absl::StrCat(round, "/", writer)); };
    std::array<Messages, 4> acknowledged;
    {
      std::atomic<int> total = 0;
      std::array<std::jthread, 4> writers;
      for (int writer = 0; writer < 4; ++writer) {
        writers.at(writer) = std::jthread([&, writer] {
          for (Messages& mine = acknowledged.at(writer);; ++total) {
            const Messages turn = {User(absl::StrCat(mine.size())), Assistant("Noted.")};
            if (!chat(writer).TryAppend(turn).ok()) return;
            mine.insert(mine.end(), turn.begin(), turn.end());
          }
        });
      }
      Await([&] { return total >= round * 20; });
      service.Stop(SIGKILL);
    }
    service.Restart();
    for (int writer = 0; writer < 4; ++writer) {
      Messages log = chat(writer).Log();
      // The turn in flight may be there too, whole.
      if (log.size() == acknowledged.at(writer).size() + 2) log.resize(log.size() - 2);
      EXPECT_EQ(log, acknowledged.at(writer));
    }
  }
}

TEST(Durability, AFullDiskIsAnErrorAndTheServerRecoversWhenSpaceReturns) {
  Service service({"--embedder_dir=none"});
  const Chat chat(service);
  const auto limit_files = [&](rlim_t bytes) {
    const rlimit limit{bytes, RLIM_INFINITY};
    return prlimit(service.process().pid(), RLIMIT_FSIZE, &limit, nullptr);
  };
  ASSERT_EQ(limit_files(1 << 20), 0);
  Messages acknowledged;
  absl::Status status;
  for (unsigned i = 0; status.ok() && i < 1000; ++i) {
    status = chat.TryAppend({User(Prose(2000, i))}).status();
    if (status.ok()) acknowledged.push_back(User(Prose(2000, i)));
  }
  EXPECT_THAT(std::string(status.message()), HasSubstr("space"));
  EXPECT_THAT(acknowledged, Not(IsEmpty()));
  EXPECT_EQ(chat.Log(), acknowledged);

  ASSERT_EQ(limit_files(RLIM_INFINITY), 0);
  chat.Append({acknowledged.emplace_back(User("There is room again."))});
  service.Restart();
  EXPECT_EQ(chat.Log(), acknowledged);
}

TEST(Durability, AStoreFromANewerReleaseIsRefused) {
  const TempFolder folder;
  const auto upgrade = [](Transaction& txn) { return txn.Run("INSERT INTO migrations VALUES (999)", {}); };
  ASSERT_TRUE(OpenSqlite(folder.path()).value()->Write(CallContext(), upgrade).ok());
  EXPECT_THAT(OpenSqlite(folder.path()), FailsWith(absl::StatusCode::kFailedPrecondition, "format version 999"));
}

TEST(Durability, ADamagedStoreIsNamed) {
  const TempFolder folder;
  folder.Write("contextd.db", Prose(2000));
  EXPECT_THAT(OpenSqlite(folder.path()), FailsWith(absl::StatusCode::kDataLoss, "contextd.db"));
}

}  // namespace
}  // namespace contextd::test
