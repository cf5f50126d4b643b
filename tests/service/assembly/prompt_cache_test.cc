#include "service/assembly/prompt_cache.h"

#include "tests/service/assembly/workbench.h"

namespace contextd::test {
namespace {

using ::testing::ElementsAre;

// The positions of the marked messages. `roles` has a letter for each: s, u, a, or d for a passing block of documents.
// The last request had the first `shared` of them.
std::set<size_t> Marks(const std::string& roles, size_t shared, const Model& model, const Params& params = {}) {
  std::vector<RenderedMessage> rendered(roles.size());
  std::vector<CacheBlock> blocks(1);
  for (size_t i = 0; i < roles.size(); ++i) {
    const v1::Role speaker = roles[i] == 'a' ? v1::ROLE_ASSISTANT : v1::ROLE_USER;
    rendered[i].message = std::make_shared<v1::Message>(TextMessage(roles[i] == 's' ? v1::ROLE_SYSTEM : speaker, "x"));
    rendered[i].passing = roles[i] == 'd';
    blocks.push_back({.rendered = &rendered[i]});
  }
  Prompt prompt;
  PlaceMarks(blocks, shared + 1, /*split=*/false, params, model, prompt);
  return prompt.marks;
}

TEST(CacheMarks, TheyEndTheSystemTextTheLastRequestTheLastingPartAndThisRequest) {
  const Model claude = TheCatalog().FindModel("claude-sonnet-5", v1::FORMAT_ANTHROPIC);
  EXPECT_THAT(Marks("su", 0, claude), ElementsAre(0, 1));
  EXPECT_THAT(Marks("suauadu", 4, claude), ElementsAre(0, 3, 4, 6));
}

TEST(CacheMarks, TheLeastUsefulGivesWayToTheProvidersOwn) {
  const Model claude = TheCatalog().FindModel("claude-sonnet-5", v1::FORMAT_ANTHROPIC);
  EXPECT_THAT(Marks("suauadu", 4, claude, {.implicit_breakpoint = true}), ElementsAre(3, 4, 6));
}

TEST(CacheMarks, OpenAiTakesNoneOnAnAssistantMessageAndOlderModelsNoneAtAll) {
  EXPECT_THAT(Marks("suadu", 0, TheCatalog().FindModel("gpt-5.6", v1::FORMAT_OPENAI_CHAT)), ElementsAre(0, 1, 4));
  EXPECT_THAT(Marks("suadu", 0, TheCatalog().FindModel("gpt-4o", v1::FORMAT_OPENAI_CHAT)), ::testing::IsEmpty());
}

TEST(CacheExpiry, ItGoesByTheMessagesOwnTimesAndTheLifetimeAskedFor) {
  Workbench bench("", "claude-sonnet-5", v1::FORMAT_ANTHROPIC);
  bench.Say(v1::ROLE_USER, "Hello.");
  bench.Assemble();
  bench.seconds += 299;
  bench.Say(v1::ROLE_ASSISTANT, "Hello.");
  EXPECT_FALSE(HasCacheExpired(bench.session, {}, bench.model));
  bench.seconds += 2;
  bench.Say(v1::ROLE_USER, "Still there?");
  EXPECT_TRUE(HasCacheExpired(bench.session, {}, bench.model));
  EXPECT_FALSE(HasCacheExpired(bench.session, {.cache_seconds = 3600}, bench.model));
}

}  // namespace
}  // namespace contextd::test
