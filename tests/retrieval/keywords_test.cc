#include "retrieval/index/keywords.h"

#include <gmock/gmock.h>

#include <cmath>
#include <map>
#include <random>

namespace contextd::test {
namespace {

// Low terms are common, as a language's first words are.
std::vector<Term> TermsOf(int64_t id) {
  std::mt19937 random(id);
  std::vector<Term> terms(30);
  for (Term& term : terms) term = static_cast<Term>(std::pow(20'000, std::uniform_real_distribution<>()(random)));
  return terms;
}

std::vector<WeightedTerm> QueryFor(int64_t id) {
  std::vector<Term> terms = TermsOf(id);
  terms.resize(8);
  std::vector<WeightedTerm> query;
  for (const Term term : Distinct(terms)) query.push_back({term});
  return query;
}

KeywordIndex IndexOf(int64_t last, int64_t step = 1) {
  KeywordIndex index;
  for (int64_t id = 1; id <= last; id += step) index.Add(id, TermsOf(id));
  return index;
}

std::map<int64_t, float> ScoresOf(const KeywordIndex& index, const std::vector<WeightedTerm>& query) {
  std::map<int64_t, float> scores;
  for (const auto& [id, score] : index.Search(query)) scores[id] = score;
  return scores;
}

bool Any(int64_t /*id*/) { return true; }

TEST(KeywordIndex, ABoundedSearchFindsWhatAWholeOneRanksFirst) {
  KeywordIndex index = IndexOf(40'000);
  for (int64_t id = 1; id < 40'000; id += 1000) {
    const Scored best = index.Best(QueryFor(id), 10, Any).at(0);
    EXPECT_EQ(best.id, id);
    EXPECT_NEAR(best.score, ScoresOf(index, QueryFor(id)).at(id), 1e-3);
  }
  index.Remove({1});
  EXPECT_NE(index.Best(QueryFor(1), 10, Any).at(0).id, 1);
  const std::vector<Scored> few = index.Best({{1}}, 10, [](int64_t id) { return id < 50; });
  EXPECT_EQ(few.size(), 10);
}

TEST(KeywordIndex, ScoresAsIfRemovedItemsHadNeverBeenAdded) {
  KeywordIndex index = IndexOf(200);
  for (int64_t id = 2; id <= 200; id += 2) index.Remove({id});
  const KeywordIndex fresh = IndexOf(200, 2);
  EXPECT_EQ(index.Ids(), fresh.Ids());
  EXPECT_EQ(ScoresOf(index, QueryFor(7)), ScoresOf(fresh, QueryFor(7)));
}

TEST(KeywordIndex, ExplainsTheScoreOfAnyIdsInAnyOrder) {
  const KeywordIndex index = IndexOf(3000, 2);
  for (const size_t count : {1, 20, 5000}) {
    std::mt19937 random(count);
    // Some come twice, and half are unknown.
    std::vector<int64_t> ids(count);
    std::ranges::generate(ids, [&] { return random() % 3100; });
    const std::vector<WeightedTerm> query = QueryFor(ids[0]);
    std::map<int64_t, float> scores = ScoresOf(index, query);
    const std::vector<KeywordIndex::Match> parts = index.Explain(query, ids);
    for (size_t i = 0; i < count; ++i) {
      float sum = 0;
      for (size_t term = 0; term < query.size(); ++term) sum += parts[(i * query.size()) + term].score;
      EXPECT_FLOAT_EQ(sum, scores[ids[i]]) << ids[i];
    }
  }
}

}  // namespace
}  // namespace contextd::test
