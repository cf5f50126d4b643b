#include "memory/summary/upgrade.h"

#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>

#include "memory/summary/record.h"

namespace contextd::test {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

storage::Digest Upgraded(const std::string& text) {
  storage::Digest digest;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &digest));
  Upgrade(digest);
  return digest;
}

TEST(Upgrade, ARedactionReachesEveryNoteThatRelease1MadeOfTheMessage) {
  for (const char* stored :
       {"entities{text:'4111' sequence:15} constraints{text:'Pay by 4111.' sequence:15}",
        "summaries{first_sequence:1 last_sequence:12 notes{text:'Card 4111.' first_sequence:1 sequence:20}}"}) {
    storage::Digest digest = Upgraded(stored);
    EXPECT_THAT(digest.DebugString(), HasSubstr("4111"));
    ForgetMessage(15, digest);
    EXPECT_THAT(digest.DebugString(), Not(HasSubstr("4111")));
  }
}

TEST(Upgrade, OnlyWhatWasHandedOverBecomesTheCallers) {
  const storage::Digest digest = Upgraded("constraints{text:'Given.'} constraints{text:'Said.' sequence:3}");
  ASSERT_EQ(digest.summaries_size(), 2);
  EXPECT_EQ(digest.summaries(0).writer(), storage::WRITER_CALLER);
  EXPECT_THAT(digest.summaries(0).DebugString(), Not(HasSubstr("Said.")));
  EXPECT_EQ(digest.summaries(1).writer(), storage::WRITER_EXTRACTOR);
}

TEST(Upgrade, ALineOfRelease2GetsTheFormThatItsPointsStoodFor) {
  const storage::Digest digest =
      Upgraded("record{lines{kind:LINE_KIND_ASSISTANT worth:33} lines{kind:LINE_KIND_RESULT worth:27 use:14}}");
  EXPECT_EQ(digest.record().lines(0).form(), storage::FORM_BRIEF_ANSWER);
  EXPECT_EQ(digest.record().lines(1).form(), storage::FORM_ROW);
  EXPECT_TRUE(digest.record().lines(1).passed_on());
}

}  // namespace
}  // namespace contextd::test
