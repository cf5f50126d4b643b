#include "memory/long_term/ranking.h"

#include <gmock/gmock.h>

#include "memory/summary/score.h"

namespace contextd::test {
namespace {

Recalled Found(float score, storage::MemoryKind kind, absl::CivilDay day = {}) {
  storage::Memory memory;
  memory.set_kind(kind);
  memory.set_time(absl::ToUnixMicros(absl::FromCivil(day, absl::UTCTimeZone())));
  Recalled found;
  found.memory = std::make_shared<storage::Memory>(memory);
  found.score = score;
  found.coverage = 1;
  return found;
}

TEST(Ranking, ATermFadesOverTheNextTurnsAndStopsAtAGap) {
  const std::vector<Place> places = {{1, false}, {1, true}, {1, true}, {1, false}};
  std::vector<KeywordIndex::Match> parts(places.size());
  parts[0].score = 1;
  std::vector<Hit> hits(places.size());
  SpreadTerms(places, parts, absl::MakeSpan(hits));
  EXPECT_GT(hits[0].score, hits[1].score);
  EXPECT_GT(hits[1].score, hits[2].score);
  EXPECT_GT(hits[2].score, 0);
  EXPECT_EQ(hits[3].score, 0);
}

TEST(Ranking, OfEqualHitsTheOneInTheBetterSessionWins) {
  std::vector<Hit> hits(3);
  hits[0].score = 1;
  hits[1].score = hits[2].score = 0.2F;
  ShareScores({{1}, {1}, {2}}, absl::MakeSpan(hits));
  EXPECT_GT(hits[1].score, hits[2].score);
}

TEST(Ranking, ANamedPeriodRaisesWhatWasSaidInItOrSoonAfter) {
  const auto boosted = [](int day) {
    Recalled found = Found(1, storage::MEMORY_KIND_TURN, absl::CivilDay(2026, 5, day));
    Boost(Period{absl::CivilDay(2026, 5, 5), absl::CivilDay(2026, 5, 6)}, found);
    return found.score;
  };
  EXPECT_GT(boosted(6), boosted(8));
  EXPECT_GT(boosted(8), 1);
  EXPECT_EQ(boosted(4), 1);
  EXPECT_EQ(boosted(28), 1);
}

TEST(Ranking, AWeakTurnGoesAndAsWeakAFactStays) {
  std::vector ranked = {Found(1, storage::MEMORY_KIND_TURN), Found(0.1F, storage::MEMORY_KIND_TURN),
                        Found(0.1F, storage::MEMORY_KIND_FACT)};
  KeepAboveFloor(ranked);
  ASSERT_EQ(ranked.size(), 2);
  EXPECT_EQ(ranked[1].memory->kind(), storage::MEMORY_KIND_FACT);
}

Line Sentence(const std::string& text) {
  Line line;
  line.set_kind(storage::LINE_KIND_PERSON);
  line.set_form(storage::FORM_SENTENCE);
  line.set_text(text);
  return line;
}

TEST(Score, ARuleOutranksAStoryAndThatOutranksThanks) {
  const auto total = [](const std::string& text) { return OwnScore(Sentence(text), Reading(text)).total(); };
  EXPECT_GT(total("Always ask me before you pay."), total("Yesterday my neighbour dropped by and we had tea."));
  EXPECT_GT(total("Yesterday my neighbour dropped by and we had tea."), total("Thank you so much!"));
}

TEST(Score, ItsNamedTermsAddUpToIt) {
  const Line line = Sentence("Never pay more than 40 euros.");
  std::map<std::string, int> terms;
  int sum = 0;
  for (const v1::ScoreTerm& term : TermsOf(line)) sum += terms[term.name()] = term.points();
  EXPECT_EQ(sum, OwnScore(line, Reading(line.text())).total());
  for (const char* name : {"form: sentence", "rule", "figure"}) EXPECT_GT(terms[name], 0) << name;
}

}  // namespace
}  // namespace contextd::test
