// The log against the simplest model of it: a list of messages.

#include "absl/strings/str_cat.h"
#include "tests/support/chat.h"
#include "tests/support/dialogue.h"

namespace contextd::test {
namespace {

class LogModel : public ::testing::TestWithParam<unsigned> {
 protected:
  // New messages. Each turn ends on a user's message with a mark that no other has.
  Messages NewTurn() {
    Messages turn = dialogue_.Step();
    turn.push_back(User(absl::StrCat("My ticket id is MK", ++marks_, "X.")));
    return turn;
  }

  void Extend(const Messages& turn) { model_.insert(model_.end(), turn.begin(), turn.end()); }
  void Truncate() { model_.resize(model_.size() - dialogue_.Below(std::min(static_cast<int>(model_.size()), 25) + 1)); }

  void Send(const Messages& messages, const std::string& fields) {
    const std::string with_id = absl::StrCat("turn{request_id:'", sent_.size(), "' ", fields, "}");
    sent_.emplace_back(messages, with_id);
    const int64_t last = dialogue_.OneIn(3) ? chat_.Append(messages, with_id).last_sequence()
                                            : chat_.Assemble(messages, with_id).reply.last_sequence();
    EXPECT_EQ(last, model_.size());
  }

  void Act() {
    const int action = model_.empty() ? 0 : dialogue_.Below(20);
    const Messages turn = NewTurn();
    if (action < 10) {
      Extend(turn);
      Send(turn, "");
    } else if (action < 12) {
      const auto& [messages, fields] = sent_[dialogue_.Below(static_cast<int>(sent_.size()))];
      EXPECT_TRUE(chat_.Append(messages, fields).already_stored());
    } else if (action < 14) {
      Truncate();
      const std::string rewind = absl::StrCat("rewind_to:", model_.size());
      Extend(turn);
      Send(turn, rewind);
    } else if (action < 17) {
      if (dialogue_.OneIn(2)) Truncate();
      if (model_.empty() || dialogue_.OneIn(2)) Extend(turn);
      Send(model_, "whole_history:true");
    } else if (action < 18) {
      chat_.Call<v1::FoldSessionResponse>(absl::StrCat("keep_turns:", dialogue_.Below(3)));
    } else if (action < 19) {
      EXPECT_FALSE(chat_.TryAppend({User("Refused."), Result("no such call", "")}, "turn{rewind_to:0}").ok());
    } else {
      service_.Restart();
    }
  }

  Dialogue dialogue_{GetParam()};
  // With a model, recall would depend on how far the worker has got.
  Service service_{{"--embedder_dir=none"}};
  Chat chat_{service_, "budget{history:900}"};
  Messages model_;
  std::vector<std::pair<Messages, std::string>> sent_;
  int marks_ = 0;
};

TEST_P(LogModel, AgreesThroughAppendsRetriesRewindsWholeHistoriesAndRestarts) {
  const Chat later(service_, "budget{retrieved:5000}", "ann", "later");
  for (int step = 0; step < 80; ++step) {
    Act();
    ASSERT_EQ(chat_.Log(), model_) << "step " << step;
    const std::string held = Array(model_);
    const std::string shown = chat_.Assemble({}, "preview:true").text +
                              chat_.Call<v1::GetSessionResponse>().DebugString() +
                              later.Assemble({User("ticket id")}, "preview:true recall:RECALL_MODE_ALWAYS").text;
    for (int mark = 1; mark <= marks_; ++mark) {
      const std::string text = absl::StrCat("MK", mark, "X");
      ASSERT_EQ(absl::StrContains(shown, text), absl::StrContains(held, text)) << text << " at step " << step;
    }
  }
}

TEST_P(LogModel, GivesTheSameBytesTurnByTurnAndAsWholeHistory) {
  const Chat whole(service_, "budget{history:900}", "bob");
  for (int step = 0; step < 60; ++step) {
    const Messages turn = step == 0 ? Messages{System("Be exact."), User(dialogue_.Text())} : dialogue_.Step();
    Extend(turn);
    const std::string fields = "turn{time{seconds:1700000000}}";
    ASSERT_EQ(chat_.Assemble(turn, fields).reply.request_json(),
              whole.Assemble(model_, fields + " turn{whole_history:true}").reply.request_json());
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, LogModel, ::testing::Range(1U, 7U));

}  // namespace
}  // namespace contextd::test
