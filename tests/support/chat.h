#pragma once

#include <gmock/gmock.h>

#include "absl/strings/match.h"
#include "base/json.h"
#include "contextd/v1/assemble.pb.h"
#include "contextd/v1/session.pb.h"
#include "tests/support/body.h"
#include "tests/support/messages.h"
#include "tests/support/service.h"

namespace contextd::test {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

// For EXPECT_THAT on a StatusOr.
MATCHER_P2(FailsWith, code, text, "") {
  *result_listener << arg.status();
  return arg.status().code() == code && ::testing::Value(std::string(arg.status().message()), HasSubstr(text));
}
inline auto IsInvalid(const std::string& text) { return FailsWith(absl::StatusCode::kInvalidArgument, text); }

// A reply of AssembleContext, with its body read as the model would read it.
struct Context {
  explicit Context(v1::AssembleContextResponse given, v1::Format format = v1::FORMAT_OPENAI_CHAT);

  const v1::SlotUsage& slot(v1::Slot which) const;
  bool Omits(v1::OmissionReason reason) const;
  bool Warns(v1::WarningCode code) const;
  // Whether this request starts with all of the earlier one's tools and messages.
  bool Extends(const Context& earlier) const;
  // The message that is a <label> block, or "".
  std::string Block(const std::string& label) const;
  // Every <memory> block: the page, and what was found beside it.
  std::string Recalled() const;

  v1::AssembleContextResponse reply;
  Json body;
  Body read;
  // Of each message, with its calls.
  std::vector<std::string> texts;
  std::string text;
  std::vector<std::string> tool_names;
};

// One session, driven as a backend would. Every request is checked against the provider's rules and its own budget.
// Wherever a method takes `fields`, they are more of the request, in text format.
class Chat {
 public:
  explicit Chat(const Service& service, const std::string& agent = "", const std::string& user = "ann",
                const std::string& session = "main");

  absl::StatusOr<Context> TryAssemble(const Messages& messages = {}, const std::string& fields = "") const;
  Context Assemble(const Messages& messages = {}, const std::string& fields = "") const {
    return TryAssemble(messages, fields).value();
  }
  absl::StatusOr<v1::AppendTurnResponse> TryAppend(const Messages& messages, const std::string& fields = "") const;
  v1::AppendTurnResponse Append(const Messages& messages, const std::string& fields = "") const {
    return TryAppend(messages, fields).value();
  }
  // Goes on about nothing until there have been this many more folds. Returns the last request.
  Context TalkUntilFolded(int folds = 1) const;
  // Every stored message, through all pages.
  Messages Log() const;

  // Any other call about this session.
  template <typename Reply>
  absl::StatusOr<Reply> Try(const std::string& fields = "") const {
    return service_.Try<Reply>(ids_ + fields);
  }
  template <typename Reply>
  Reply Call(const std::string& fields = "") const {
    return Try<Reply>(fields).value();
  }

  void SetTools(const std::vector<std::string>& tools) { base.mutable_agent()->set_tools_json(Array(tools)); }
  v1::Budget& budget() { return *base.mutable_agent()->mutable_budget(); }

  // What every assembly starts from: gpt-4o, in OpenAI chat.
  v1::AssembleContextRequest base;

 private:
  const Service& service_;
  std::string ids_;
};

// A string for text format.
std::string Literal(const std::string& text);

}  // namespace contextd::test
