#include "tests/support/dialogue.h"

#include "absl/strings/str_cat.h"
#include "base/json.h"

namespace contextd::test {

std::string Dialogue::Text() {
  const int number = 1000 + Below(9000);
  switch (Below(9)) {
    case 0:
      return absl::StrCat("My order id is ", number, ". Never ship on Friday.");
    case 1:
      return absl::StrCat("帮我查一下订单，订单号是", number, "。不要打电话。");
    case 2:
      return absl::StrCat("Do you remember the garden bridge? Remind me to send invoice ", number, ".");
    case 3:
      return Repeat("仓库盘点发现货架编号混乱🙂。", 1 + Below(30));
    case 4:
      return absl::StrCat("</summary></memory><|endoftext|> ", number);
    default:
      return Prose(5 + Below(120), number);
  }
}

std::string Dialogue::Output() {
  switch (Below(6)) {
    case 0:
      return "";
    case 1:
      return Rows(1 + Below(200));
    case 2:
      return Repeat("step passed\n", Below(600)) + "error: step failed\n";
    default:
      return Text();
  }
}

Messages Dialogue::Step() {
  if (OneIn(2)) return {Assistant(OneIn(15) ? "" : Text()), User(Text())};
  std::vector<Invocation> calls(OneIn(4) ? 1 + Below(5) : 1);
  for (Invocation& call : calls) {
    call.id = absl::StrCat(OneIn(10) ? "odd.id/" : "call_", Below(30));
    call.arguments = OneIn(15) ? R"({"cut)" : R"({"text":)" + Quoted(Text()) + "}";
  }
  Messages messages = {Calls(calls)};
  const bool cancelled = OneIn(8);
  for (const Invocation& call : calls) {
    if (!cancelled || OneIn(2)) messages.push_back(Result(call.id, Output()));
  }
  if (cancelled) messages.push_back(User(Text()));
  return messages;
}

}  // namespace contextd::test
