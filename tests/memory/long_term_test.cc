// Indexes, snapshots and background work, on a real store with the real model.

#include "memory/long_term/long_term.h"

#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "memory/background/janitor.h"
#include "memory/background/worker.h"
#include "memory/long_term/facts.h"
#include "memory/store/sqlite.h"
#include "memory/store/tables/erasure.h"
#include "memory/store/tables/memories.h"
#include "memory/store/tables/snapshots.h"
#include "tests/support/await.h"
#include "tests/support/files.h"

namespace contextd::test {
namespace {

Scope Of(const std::string& user, const std::string& tenant = "t") { return {{tenant, user}}; }

class LongTermTest : public ::testing::Test {
 protected:
  LongTermTest() { Start(); }

  // As a restart does.
  void Start(size_t cache_bytes = 64 << 20) {
    worker_.reset();
    janitor_.reset();
    long_term_ = std::make_unique<LongTerm>(*store_, embedder_.get(), LongTerm::Options{cache_bytes, 16});
    texts_ = std::make_unique<TextSearch>(*store_, embedder_.get());
    worker_ = std::make_unique<Worker>(*store_, embedder_.get(), *long_term_, *texts_, /*pgvector_from=*/1);
    janitor_ = std::make_unique<Janitor>(*store_, short_term_, *long_term_, purger_, absl::InfiniteDuration(),
                                         [this] { return Now(); });
  }

  absl::Time Now() const { return absl::FromUnixSeconds(seconds_); }

  void Put(const Scope& scope, const std::string& text, int ttl = 0) {
    v1::Memory memory;
    memory.set_text(text);
    memory.mutable_ttl()->set_seconds(ttl);
    const auto put = [&](Transaction& txn, const UserRow&) { return PutFact(txn, scope, memory, Now()).status(); };
    ASSERT_TRUE(WriteAsUser(CallContext(), *store_, scope, put).ok());
    worker_->Wake();
  }

  std::vector<Recalled> Search(const Scope& scope, const std::string& text) {
    MemoryQuery query{.question = {text}, .now = Now()};
    CallContext call;
    return long_term_->Search(call, scope, query).value();
  }

  int64_t Number(const char* sql) {
    return store_->Fetch(CallContext(), [&](Transaction& txn) { return txn.Number(sql, {}); }).value();
  }

  std::string Snapshot() {
    MemoryFile file;
    EXPECT_TRUE(ReadSnapshot(CallContext(), *store_, Of("ann"), embedder_->identity(), file).ok());
    return std::string(file.View().value());
  }

  void BuildAndSaveAGraph() {
    for (int i = 0; i < 40; ++i) Put(Of("ann"), absl::StrCat("Shelf ", i, " holds bolts."));
    Put(Of("ann"), "The cat sleeps on the sofa.");
    Await([&] { return worker_->Backlog(CallContext()).value() == 0; });
    Search(Of("ann"), "anything");
    Await([&] { return !Snapshot().empty(); });
  }

  const TempFolder folder_;
  const std::unique_ptr<Store> store_ = OpenSqlite(folder_.path()).value();
  const std::unique_ptr<Embedder> embedder_ = Embedder::Load(InBuild("assets/embedder")).value();
  Purger purger_{*store_};
  ShortTerm short_term_{*store_, Counter(), 0};
  std::atomic<int64_t> seconds_ = 1'700'000'000;
  std::unique_ptr<LongTerm> long_term_;
  std::unique_ptr<TextSearch> texts_;
  std::unique_ptr<Worker> worker_;
  std::unique_ptr<Janitor> janitor_;
};

TEST_F(LongTermTest, ConcurrentWritesNeverCrossTenants) {
  {
    const auto write = [&](const std::string& tenant) {
      for (int i = 0; i < 200; ++i) Put(Of("ann", tenant), absl::StrCat(tenant, " fact ", i));
    };
    const std::jthread first(write, "red");
    const std::jthread second(write, "blue");
  }
  for (const std::string tenant : {"red", "blue"}) {
    const auto stored = store_->Fetch(
        CallContext(), [&](Transaction& txn) { return ReadMemoriesAfter(txn, Of("ann", tenant), 0, 999); });
    EXPECT_EQ(stored.value().size(), 200);
    for (const storage::Memory& memory : *stored) EXPECT_TRUE(memory.text().starts_with(tenant));
    const std::vector<Recalled> found = Search(Of("ann", tenant), "red blue fact");
    EXPECT_GE(found.size(), 100);
    for (const Recalled& each : found) EXPECT_TRUE(each.memory->text().starts_with(tenant));
  }
}

TEST_F(LongTermTest, TheGraphGrowsFromSixteenWhileEightWriteAndOthersSearch) {
  {
    std::vector<std::jthread> searchers(2);
    for (std::jthread& searcher : searchers) {
      searcher = std::jthread([&](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
          Search(Of("ann"), "parcel");
          absl::SleepFor(absl::Milliseconds(10));  // The worker gives way to searches, and would hardly run.
        }
      });
    }
    std::vector<std::jthread> writers(8);
    for (int writer = 0; writer < 8; ++writer) {
      writers[writer] = std::jthread([&, writer] {
        for (int i = 0; i < 125; ++i) Put(Of("ann"), absl::StrCat("parcel p", (writer * 125) + i));
      });
    }
    writers.clear();
    Await([&] { return !Snapshot().empty(); });
  }
  Await([&] { return worker_->Backlog(CallContext()).value() == 0; });
  for (int i = 0; i < 1000; ++i) {
    const Recalled best = Search(Of("ann"), absl::StrCat("parcel p", i)).at(0);
    ASSERT_EQ(best.memory->text(), absl::StrCat("parcel p", i));
    ASSERT_GT(best.similarity, 0.99);
  }
}

TEST_F(LongTermTest, ADamagedSnapshotIsRebuiltWhileSearchesGoOn) {
  BuildAndSaveAGraph();
  std::string damaged = Snapshot();
  damaged[300] ^= 1;
  ASSERT_TRUE(store_
                  ->Write(CallContext(),
                          [&](Transaction& txn) { return txn.Run("UPDATE snapshots SET graph = $1", {Blob{damaged}}); })
                  .ok());
  Start();
  Await([&] {
    EXPECT_EQ(Search(Of("ann"), "kitten napping").at(0).memory->text(), "The cat sleeps on the sofa.");
    return Snapshot() != damaged;
  });
  CallContext call;
  MemoryFile file;
  ASSERT_TRUE(file.Append(Snapshot()).ok());
  EXPECT_TRUE(Graph::Load(file, embedder_->Embed(call, "size").size()).ok());
}

TEST_F(LongTermTest, AGoodSnapshotSparesBuildingTheGraphAgain) {
  BuildAndSaveAGraph();
  worker_.reset();
  janitor_.reset();
  long_term_ = std::make_unique<LongTerm>(*store_, embedder_.get(), LongTerm::Options{.graph_from = 16});
  Search(Of("ann"), "anything");
  EXPECT_TRUE(long_term_->Maintain(CallContext()).value());
  EXPECT_FALSE(long_term_->Maintain(CallContext()).value());  // Building would take eleven steps.
  EXPECT_EQ(Search(Of("ann"), "kitten napping").at(0).memory->text(), "The cat sleeps on the sofa.");
}

TEST_F(LongTermTest, ADeletedMemoryLeavesNoVectorInASavedGraph) {
  BuildAndSaveAGraph();
  const Vector cat =
      store_
          ->Fetch(CallContext(),
                  [](Transaction& txn) -> absl::StatusOr<Vector> {
                    Vector last;
                    RETURN_IF_ERROR(txn.Query("SELECT vector FROM memories ORDER BY id", {}, [&](const Row& row) {
                      last = row.Text(0);
                      return absl::OkStatus();
                    }));
                    return last;
                  })
          .value();
  ASSERT_TRUE(absl::StrContains(Snapshot(), cat));
  const auto remove = [](Transaction& txn, const UserRow& user) {
    return DeleteMemory(txn, Of("ann"), user.last_memory);
  };
  ASSERT_TRUE(WriteAsUser(CallContext(), *store_, Of("ann"), remove).ok());
  EXPECT_TRUE(Snapshot().empty());
  // The graph in memory still has its node, and is saved again as it grows.
  for (int i = 0; i < 20; ++i) Put(Of("ann"), absl::StrCat("Drawer ", i, " holds nails."));
  Await([&] { return !Search(Of("ann"), "nails").empty() && !Snapshot().empty(); });
  EXPECT_FALSE(absl::StrContains(Snapshot(), cat));
}

TEST_F(LongTermTest, ErasureTakesTheSnapshotAndLateWorkCannotBringAnythingBack) {
  BuildAndSaveAGraph();
  worker_.reset();
  const int64_t generation = Number("SELECT generation FROM users");
  const auto stale =
      store_->Fetch(CallContext(), [](Transaction& txn) { return ReadUnembedded(txn, "another model", {}, 1); })
          .value();
  EXPECT_EQ(EraseUser(CallContext(), *store_, Of("ann")).value().snapshots(), 1);
  ASSERT_TRUE(WriteSnapshot(CallContext(), *store_, Of("ann"), {generation, 0, "model"}, kNewest, "graph").ok());
  const auto finish_late = [&](Transaction& txn) { return WriteVector(txn, stale.at(0), "model", "vector"); };
  ASSERT_TRUE(store_->Write(CallContext(), finish_late).ok());
  EXPECT_EQ(Number("SELECT (SELECT COUNT(*) FROM snapshots) + (SELECT COUNT(*) FROM users)"), 0);
  EXPECT_TRUE(Search(Of("ann"), "bolts").empty());
}

TEST_F(LongTermTest, AnErasureIsPurgedWithinThirtySecondsUnasked) {
  Put(Of("ann"), "a very private matter");
  ASSERT_TRUE(EraseUser(CallContext(), *store_, Of("ann")).ok());
  seconds_ += 30;
  Await([&] { return Number("SELECT COUNT(*) FROM purges") == 0; });
  EXPECT_FALSE(folder_.Holds("very private"));
}

TEST_F(LongTermTest, AnExpiredMemoryIsHiddenAtOnceAndThenDeleted) {
  Put(Of("ann"), "The door code is 1234.", 60);
  Put(Of("ann"), "The door is green.");
  EXPECT_EQ(Search(Of("ann"), "door").size(), 2);
  seconds_ += 60;
  EXPECT_EQ(Search(Of("ann"), "door").size(), 1);
  Await([&] { return Number("SELECT COUNT(*) FROM memories") == 1; });
}

TEST_F(LongTermTest, IndexesStayWithinTheirBytesAndGoWhenIdle) {
  Start(20'000);
  for (int user = 0; user < 50; ++user) {
    Put(Of(absl::StrCat(user)), absl::StrCat("locker ", user));
    Search(Of(absl::StrCat(user)), "locker");
    EXPECT_LE(long_term_->bytes(), 20'000);
  }
  EXPECT_EQ(Search(Of("0"), "locker").at(0).memory->text(), "locker 0");
  EXPECT_GT(long_term_->bytes(), 10'000);
  Await([&] {
    seconds_ += 600;
    return long_term_->bytes() == 0;
  });
}

TEST_F(LongTermTest, ASessionRecallsItsOwnTurnsByMeaningHoweverFarBehindTheWorkerIs) {
  worker_.reset();
  storage::Memory turn;
  turn.set_kind(storage::MEMORY_KIND_TURN);
  turn.set_speaker("user");
  turn.set_source("main");
  turn.set_text("The cat sleeps on the sofa.");
  const auto say = [&](Transaction& txn) {
    RETURN_IF_ERROR(BeginUserWrite(txn, Of("ann")).status());
    return InsertMemories(txn, Of("ann"), {&turn, 1});
  };
  ASSERT_TRUE(store_->Write(CallContext(), say).ok());
  EXPECT_TRUE(Search(Of("ann"), "kitten napping").empty());
  MemoryQuery query{.question = {"kitten napping"}, .session = "main"};
  CallContext call;
  EXPECT_EQ(long_term_->Search(call, Of("ann"), query).value().size(), 1);
}

TEST_F(LongTermTest, VectorsOfAnotherModelAndSizeAreIgnoredThenReplaced) {
  Put(Of("ann"), "The cat sleeps on the sofa.");
  worker_.reset();
  const auto rewrite = [](Transaction& txn) {
    const Unembedded memory = ReadUnembedded(txn, "wider model", {}, 1).value().at(0);
    return WriteVector(txn, memory, "wider model", Quantize(std::vector<float>(512, 1)));
  };
  ASSERT_TRUE(store_->Write(CallContext(), rewrite).ok());
  EXPECT_FALSE(Search(Of("ann"), "sofa").at(0).similarity.has_value());
  Start();
  Await([&] { return worker_->Backlog(CallContext()).value() == 0; });
  EXPECT_GT(Search(Of("ann"), "kitten napping").at(0).similarity, 0.3);
}

}  // namespace
}  // namespace contextd::test
