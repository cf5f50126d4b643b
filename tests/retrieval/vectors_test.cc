#include "retrieval/index/vectors.h"

#include <gtest/gtest.h>

#include <numeric>
#include <random>
#include <set>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "retrieval/models/embedder.h"
#include "tests/support/files.h"

namespace contextd::test {
namespace {

constexpr size_t kAlwaysAGraph = 1;

Vector RandomVector(int64_t seed, size_t dimensions = 32) {
  std::mt19937 random(seed);
  std::vector<float> values(dimensions);
  for (float& value : values) value = static_cast<float>(random() % 2001) - 1000;
  return Quantize(values);
}

std::set<int64_t> Nearest(
    const VectorIndex& index, const Vector& query, size_t count,
    const std::function<bool(int64_t)>& eligible = [](int64_t) { return true; }) {
  std::set<int64_t> ids;
  for (const Scored& hit : index.Search(query, count, eligible)) EXPECT_TRUE(ids.insert(hit.id).second);
  return ids;
}

std::string Saved(const VectorIndex& index) {
  MemoryFile file;
  EXPECT_TRUE(index.graph()->Save(file).ok());
  return std::string(file.View().value());
}

absl::Status Restore(const std::string& saved, VectorIndex& index) {
  MemoryFile file;
  RETURN_IF_ERROR(file.Append(saved));
  ASSIGN_OR_RETURN(std::unique_ptr<Graph> graph, Graph::Load(file, index.vector_bytes()));
  index.Restore(std::move(graph));
  return absl::OkStatus();
}

void LinkAll(VectorIndex& index) { ASSERT_TRUE(index.Link(index.unlinked()).ok()); }

std::string RandomSentence(int64_t seed) {
  static constexpr auto kParts = std::to_array<std::array<const char*, 12>>(
      {{"My aunt", "The pilot", "Our accountant", "A toddler", "The mayor", "His dentist", "That violinist",
        "The robot", "A farmer", "Her coach", "The thief", "Every student"},
       {"repaired", "painted", "lost", "sold", "photographed", "hid", "borrowed", "designed", "cleaned", "insured",
        "dreamed of", "complained about"},
       {"a kayak", "the invoice", "an orchid", "the server", "a wedding cake", "the telescope", "a passport",
        "the piano", "a vaccine", "the staircase", "a chessboard", "the tractor"},
       {"in Lisbon", "at midnight", "during the storm", "for charity", "by mistake", "after the trial", "on holiday",
        "with great care", "before the election", "under the bridge", "last winter", "at the hospital"}});
  std::mt19937 random(seed);
  std::string sentence;
  for (const auto& part : kParts) absl::StrAppend(&sentence, part.at(random() % part.size()), " ");
  return sentence;
}

TEST(VectorIndex, TheGraphFindsWhatAScanDoesOnRealEmbeddingsAfterDeletionsAndAReload) {
  constexpr int64_t kSize = 4200;
  const std::unique_ptr<Embedder> embedder = Embedder::Load(InBuild("assets/embedder")).value();
  CallContext call;
  int64_t seed = kSize;
  std::vector<Vector> queries(100);
  for (Vector& query : queries) query = embedder->Embed(call, RandomSentence(++seed));
  VectorIndex exact(kSize + 1);
  VectorIndex graph(kAlwaysAGraph);
  VectorIndex reloaded(kAlwaysAGraph);
  for (int64_t id = 1; id <= kSize; ++id) {
    const Vector vector = embedder->Embed(call, RandomSentence(id));
    for (VectorIndex* index : {&exact, &graph, &reloaded}) index->Add(id, vector);
  }
  const auto recall = [&](const VectorIndex& index, const char* stage) {
    EXPECT_NE(index.graph(), nullptr);
    EXPECT_EQ(index.unlinked(), 0);
    double found = 0;
    for (const Vector& query : queries) {
      const std::set<int64_t> truth = Nearest(exact, query, 10);
      for (const int64_t id : Nearest(index, query, 10)) found += truth.contains(id) ? 0.001 : 0;
    }
    RecordProperty(stage, absl::StrCat(found));
    return found;
  };
  LinkAll(graph);
  EXPECT_GE(recall(graph, "built"), 0.95);

  for (int64_t id = 2; id <= kSize; id += 2) {
    for (VectorIndex* index : {&exact, &graph, &reloaded}) index->Remove(id);
  }
  EXPECT_GE(recall(graph, "halved"), 0.95);

  ASSERT_TRUE(Restore(Saved(graph), reloaded).ok());
  EXPECT_GE(recall(reloaded, "reloaded"), 0.95);
  EXPECT_EQ(reloaded.graph()->removed(), kSize / 2);
}

TEST(VectorIndex, SearchesAsBroadlyAfterAReload) {
  VectorIndex built(kAlwaysAGraph);
  VectorIndex reloaded(kAlwaysAGraph);
  for (int64_t id = 1; id <= 2000; ++id) {
    for (VectorIndex* index : {&built, &reloaded}) index->Add(id, RandomVector(id, 128));
  }
  LinkAll(built);
  ASSERT_TRUE(Restore(Saved(built), reloaded).ok());
  for (int query = 1; query <= 100; ++query) {
    ASSERT_EQ(Nearest(reloaded, RandomVector(-query, 128), 5), Nearest(built, RandomVector(-query, 128), 5));
  }
}

TEST(VectorIndex, RestoresAnOlderGraphAndRefusesADamagedOne) {
  VectorIndex then(kAlwaysAGraph);
  VectorIndex now(kAlwaysAGraph);
  for (int64_t id = 1; id <= 100; ++id) {
    then.Add(id, RandomVector(id));
    now.Add(id + 10, RandomVector(id + 10));
  }
  LinkAll(then);
  const std::string saved = Saved(then);
  std::string flipped = saved;
  flipped[200] ^= 1;
  for (const std::string& damaged : {flipped, saved.substr(0, saved.size() / 2), std::string("x")}) {
    EXPECT_EQ(Restore(damaged, now).code(), absl::StatusCode::kDataLoss);
  }
  ASSERT_TRUE(Restore(saved, now).ok());
  EXPECT_EQ(now.unlinked(), 10);
  EXPECT_FALSE(Nearest(now, RandomVector(5), 3).contains(5));
  EXPECT_TRUE(Nearest(now, RandomVector(105), 3).contains(105));
  LinkAll(now);
  EXPECT_TRUE(Nearest(now, RandomVector(105), 3).contains(105));
}

TEST(VectorIndex, ReturnsFewerThanAskedWhenFewerAreEligible) {
  VectorIndex index;
  for (int64_t id = 1; id <= 10'000; ++id) index.Add(id, RandomVector(id, 8));
  LinkAll(index);
  ASSERT_NE(index.graph(), nullptr);
  EXPECT_EQ(Nearest(index, RandomVector(0, 8), 5, [](int64_t id) { return id % 5000 == 7; }),
            (std::set<int64_t>{7, 5007}));
  EXPECT_TRUE(Nearest(index, RandomVector(0, 8), 5, [](int64_t) { return false; }).empty());
  EXPECT_TRUE(Nearest(index, RandomVector(0, 512), 5).empty());
}

TEST(VectorIndex, KeepsFindingSurvivorsThroughChurnAndReclaimsDeadSlots) {
  VectorIndex index(kAlwaysAGraph);
  std::set<int64_t> survivors;
  int64_t next = 1;
  for (; next <= 10; ++next) index.Add(*survivors.insert(next).first, RandomVector(next));
  for (int round = 0; round < 50; ++round, next += 300) {
    for (int64_t id = next; id < next + 300; ++id) index.Add(id, RandomVector(id));
    LinkAll(index);
    for (int64_t id = next; id < next + 300; ++id) index.Remove(id);
    LinkAll(index);
    ASSERT_EQ(Nearest(index, RandomVector(0), 10), survivors);
    ASSERT_LE(index.graph()->removed(), 10);
  }
}

TEST(VectorIndex, NoSavedGraphHoldsADeletedVector) {
  constexpr int64_t kSize = 200;
  VectorIndex index(kAlwaysAGraph);
  for (int64_t id = 1; id <= kSize; ++id) index.Add(id, RandomVector(id));
  LinkAll(index);
  for (int64_t id = 1; id <= kSize / 5; ++id) {
    if (id == kSize / 10) {
      ASSERT_TRUE(Restore(Saved(index), index).ok());
    }
    index.Remove(id);
  }
  const std::string saved = Saved(index);
  for (int64_t id = 1; id <= kSize; ++id)
    EXPECT_EQ(saved.find(RandomVector(id)) == std::string::npos, id <= kSize / 5) << id;
}

}  // namespace
}  // namespace contextd::test
