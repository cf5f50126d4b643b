#include "retrieval/index/keywords.h"

#include <gmock/gmock.h>

#include <cmath>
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

bool Any(int64_t /*id*/) { return true; }

TEST(KeywordIndex, ABoundedSearchFindsWhatAWholeOneRanksFirst) {
  KeywordIndex index = IndexOf(40'000);
  for (int64_t id = 1; id < 40'000; id += 1000) {
    const Scored best = index.Best(QueryFor(id), 10, Any).at(0);
    EXPECT_EQ(best.id, id);
    EXPECT_NEAR(best.score, index.Search(QueryFor(id)).at(id).score, 1e-3);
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
  const auto matches = index.Search(QueryFor(7));
  EXPECT_EQ(matches.size(), fresh.Search(QueryFor(7)).size());
  for (const auto& [id, match] : fresh.Search(QueryFor(7))) EXPECT_EQ(matches.at(id).score, match.score);
}

}  // namespace
}  // namespace contextd::test
