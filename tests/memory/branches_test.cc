#include "memory/session/stored/branches.h"

#include <gmock/gmock.h>

#include "memory/session/message.h"
#include "memory/session/stored/short_term.h"
#include "memory/session/turn.h"
#include "memory/store/sqlite.h"
#include "tests/support/files.h"

namespace contextd::test {
namespace {

using Texts = std::vector<std::string>;

class Branches : public ::testing::Test {
 protected:
  Branches() {
    Session session = store_->Fetch(call_, [&](Transaction& txn) { return ShortTerm::Open(txn, key_, now_); }).value();
    Turn turn{.messages = Taking(log_)};
    EXPECT_EQ(AppendMessages(call_, turn, 0, Counter(), session), absl::OkStatus());
    session.changes.links = Find({log_.begin(), log_.end() - 1}).links;
    EXPECT_TRUE(ShortTerm(*store_, Counter(), 0).Commit(call_, session).value());
  }

  // The user and the assistant take turns.
  static std::vector<StoredMessage> Taking(const Texts& texts) {
    std::vector<StoredMessage> messages(texts.size());
    for (size_t i = 0; i < texts.size(); ++i)
      *messages[i].entry.mutable_message() = TextMessage(i % 2 == 0 ? v1::ROLE_USER : v1::ROLE_ASSISTANT, texts[i]);
    return messages;
  }

  Branch Find(const Texts& history, const std::string& named = "s") {
    return store_->Fetch(call_, [&](Transaction& txn) { return FindBranch(txn, key_, named, Taking(history), now_); })
        .value();
  }

  const TempFolder folder_;
  const std::unique_ptr<Store> store_ = OpenSqlite(folder_.path()).value();
  CallContext call_;
  const SessionKey key_{{"t", "ann"}, "s"};
  const absl::Time now_ = absl::Now();
  const Texts log_ = {"Plan a trip.", "Where to?", "To Porto.", "When?", "In May.", "Booked."};
};

TEST_F(Branches, AHistoryThatGoesOnContinuesItsSession) {
  Texts history = log_;
  history.emplace_back("Add a hotel.");
  const Branch branch = Find(history);
  EXPECT_EQ(branch.row.key.session, "s");
  EXPECT_FALSE(branch.forks);
  EXPECT_EQ(branch.overlap.given, log_.size());
}

TEST_F(Branches, AnEditForksWhereTheHistoriesPart) {
  const Branch branch = Find({"Plan a trip.", "Where to?", "To Porto.", "When?", "In June."});
  EXPECT_TRUE(branch.forks);
  EXPECT_FALSE(branch.parallel);
  EXPECT_EQ(branch.overlap.in_log, 4);
}

TEST_F(Branches, AMessageThatWasShortenedInPlaceIsARevisionAndNoFork) {
  Texts history = log_;
  history[2] = "To";
  history.emplace_back("Add a hotel.");
  const Branch branch = Find(history);
  EXPECT_FALSE(branch.forks);
  ASSERT_EQ(branch.overlap.revisions.size(), 1);
  EXPECT_EQ(branch.overlap.revisions[0].sequence, 3);
}

TEST_F(Branches, AnotherConversationGetsASessionOfItsOwn) {
  EXPECT_EQ(Find(log_, "other").row.key.session, "other");
  const Branch branch = Find({"Fix my bicycle."});
  EXPECT_EQ(branch.row.version, 0);
  EXPECT_THAT(branch.row.key.session, ::testing::StartsWith("s~"));
}

}  // namespace
}  // namespace contextd::test
