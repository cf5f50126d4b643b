#include "absl/strings/str_cat.h"
#include "tests/support/chat.h"

namespace contextd::test {
namespace {

// How `result` is sent, as message 3, by an agent with these fields.
std::string Sent(const Service& service, const std::string& agent, const std::string& result) {
  return Chat(service, agent).Assemble({User("Go."), Calls({{"c"}}), Result("c", result)}, "preview:true").texts.back();
}

std::string Options(const std::string& options) { return "tool_options{key:'lookup' value{" + options + "}}"; }

TEST(Shaping, LeavesAResultThatFitsAlone) {
  const Service service;
  for (const std::string& result :
       {Rows(100), std::string("<html><p>Hi</p></html>"), std::string("{ \"a\" : 1.50 }")}) {
    EXPECT_EQ(Sent(service, "", result), result);
  }
}

TEST(Shaping, KeepsEveryDigitAndLiteralChineseThroughAFieldList) {
  const Service service;
  const Context context =
      Chat(service, Options("fields:['orders.number','orders.city']"))
          .Assemble({User("Go."), Calls({{"c", "lookup", R"({"n":7300000000000000123})"}}),
                     Result("c", R"({"orders":[{"number":7300000000000000123,"city":"\u6210\u90fd","x":1}],"y":2})")});
  EXPECT_EQ(context.texts[1], R"(lookup{"n":7300000000000000123})");
  EXPECT_THAT(context.texts[2], HasSubstr(R"({"orders":[{"number":7300000000000000123,"city":"成都"}],"_left_out")"));
  EXPECT_TRUE(context.Omits(v1::OMISSION_REASON_FIELDS_FILTERED));
}

TEST(Shaping, SendsAnErrorObjectWholeDespiteAFieldList) {
  const Service service;
  EXPECT_EQ(Sent(service, Options("fields:'price'"), R"({"error":"no such item"})"), R"({"error":"no such item"})");
}

TEST(Shaping, KeepsBigJsonValidWithWholeRowsAndACountOfTheRest) {
  const Service service;
  const std::string sent = Sent(service, Options("max_tokens:300"), Rows(900));
  EXPECT_LE(Counter().Count(sent), 300);
  Json rows = Json::Parse(sent).value();
  const std::string marker = rows.items.back().text;
  rows.items.pop_back();
  const int kept = static_cast<int>(rows.items.size());
  EXPECT_GT(kept, 10);
  EXPECT_EQ(rows.Dump(), Rows(kept));
  EXPECT_EQ(marker, absl::StrCat("[", 900 - kept, " of 900 rows left out]"));
}

TEST(Shaping, KeepsSmallMembersBesideALongList) {
  const Service service;
  const std::string result = R"({"items":)" + Rows(900) + R"(,"next_cursor":"p2"})";
  const Json sent = Json::Parse(Sent(service, Options("max_tokens:300"), result)).value();
  EXPECT_EQ(sent["next_cursor"].text, "p2");
  EXPECT_EQ(sent["items"].items.at(0)["price"].text, "1.50");
}

TEST(Shaping, NeverCutsACharacterInHalf) {
  const Service service;
  const std::string text = Repeat("𠮷🙂汉", 200);
  for (int limit = 1; limit <= 50; ++limit) {
    for (const std::string& result : {text, Quoted(text), "a\nb\n" + text}) {
      for (const char* verbatim : {"true", "false"}) {
        // A body that is not valid UTF-8 fails to parse.
        EXPECT_THAT(Sent(service, Options(absl::StrCat("max_tokens:", limit, " verbatim:", verbatim)), result),
                    HasSubstr("left out"));
      }
    }
  }
}

TEST(Shaping, TurnsLongHtmlIntoText) {
  const Service service;
  const std::string page = "<!DOCTYPE html><html><head><script>" + Repeat("track(1);", 500) +
                           "</script></head><body><h1>Tides &amp; times</h1><p>高潮 <b>06:42</b></p></body></html>";
  EXPECT_EQ(Sent(service, Options("max_tokens:300"), page), "[HTML markup left out]\n# Tides & times\n高潮 06:42\n");
}

TEST(Shaping, PagesAVerbatimResultByLineAndNeverReformatsIt) {
  const Service service;
  std::string file = "[\r\n";
  for (int i = 0; i < 3000; ++i) absl::StrAppend(&file, "\t{ \"line\":  ", i, " },\r\n");
  file += "\t0\r\n]\r\n";
  for (const std::string& agent : {std::string("profile:'code'"), Options("verbatim:true")}) {
    const std::string sent = Sent(service, agent, file);
    const std::string page = sent.substr(0, sent.rfind('\n') + 1);
    EXPECT_GT(page.size(), 1000);
    EXPECT_TRUE(file.starts_with(page));
    EXPECT_EQ(sent.substr(page.size()),
              absl::StrCat("[lines ", std::ranges::count(page, '\n') + 1, "-3003 of 3003 left out]"));
  }
}

TEST(GetOriginal, SelectsLinesPathsAndArguments) {
  const Service service;
  const Chat chat(service);
  chat.Append({User("one\ntwo\nthree\n"), Calls({{"c", "lookup", R"({"q":"é"})"}}), Result("c", Rows(900))});
  const auto get = [&](const std::string& fields) { return chat.Try<v1::GetOriginalResponse>(fields); };
  EXPECT_EQ(get("sequence:1 lines{first:2 last:3}")->text(), "two\nthree");
  EXPECT_EQ(get("sequence:1")->total_lines(), 3);
  EXPECT_EQ(get("sequence:2 call_index:0")->text(), R"({"q":"é"})");
  EXPECT_EQ(get("sequence:3 json_path:'$[899].price'")->text(), "900.50");
  EXPECT_THAT(get("sequence:3 json_path:'900.price'"), FailsWith(absl::StatusCode::kNotFound, "nothing is at 900"));
  EXPECT_THAT(get("sequence:1 lines{first:4}"), FailsWith(absl::StatusCode::kOutOfRange, "3 lines"));
  EXPECT_THAT(get("sequence:4"), FailsWith(absl::StatusCode::kNotFound, "no message 4"));
}

}  // namespace
}  // namespace contextd::test
