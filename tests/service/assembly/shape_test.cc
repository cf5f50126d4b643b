#include <gmock/gmock.h>

#include "base/unicode.h"
#include "service/assembly/shape/html.h"
#include "service/assembly/shape/json.h"
#include "service/assembly/shape/result.h"
#include "tests/support/files.h"
#include "tests/support/messages.h"

namespace contextd::test {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

Shortening To(int limit) { return {.limit = limit, .sequence = 7, .counter = Counter()}; }

TEST(Shape, AResultThatFitsIsUntouched) {
  const ShapedResult shaped = ShapeResult(Rows(3), {}, To(500));
  EXPECT_EQ(shaped.text, Rows(3));
  EXPECT_EQ(shaped.reason, v1::OMISSION_REASON_UNSPECIFIED);
}

TEST(Shape, EveryKindOfTextFitsItsLimitAndSaysWhereTheOriginalIs) {
  for (const std::string& text : {Rows(200), Prose(2000), Repeat("订单已经发货。", 400), Repeat("step done\n", 900)}) {
    for (const int limit : {40, 100, 700}) {
      const std::string shaped = ShapeResult(text, {}, To(limit)).text;
      EXPECT_LE(Counter().Count(shaped), limit) << shaped;
      EXPECT_THAT(shaped, HasSubstr("original: message 7"));
      EXPECT_TRUE(IsUtf8(shaped));
    }
  }
}

TEST(Shape, JsonStaysJsonWithItsFirstRowsWhole) {
  const Json rows = Json::Parse(Rows(200)).value();
  const Json shortened = Json::Parse(ShortenJson(rows, To(200))).value();
  ASSERT_GT(shortened.items.size(), 3);
  for (size_t i = 0; i + 1 < shortened.items.size(); ++i) EXPECT_EQ(shortened.items[i].Dump(), rows.items[i].Dump());
  EXPECT_THAT(shortened.items.back().Dump(), HasSubstr(std::to_string(201 - shortened.items.size())));
}

TEST(Shape, JsonKeepsTheRowsThatAreAskedAboutAndTheRareOnes) {
  Json rows = Json::Parse(Rows(900)).value();
  rows.items[500].items[1].text = "拉萨";
  rows.items[700].Add("error", Json::String("declined"));
  Shortening to = To(200);
  to.request = "What does r0333 cost?";
  const std::string shortened = ShortenJson(rows, to);
  EXPECT_THAT(shortened,
              AllOf(HasSubstr("R0001"), HasSubstr(R"("…",{"id":"R0333")"), HasSubstr("拉萨"), HasSubstr("declined")));
  EXPECT_LE(Counter().Count(shortened), 200);
}

TEST(Shape, JsonKeepsPartOfARowThatIsAskedAboutAndTooLarge) {
  Json rows = Json::Parse(Rows(50)).value();
  rows.items[30].Add("notes", Json::String(Prose(3000)));
  Shortening to = To(500);
  to.request = "What does R0031 cost?";
  EXPECT_THAT(ShortenJson(rows, to), HasSubstr("R0031"));
}

TEST(Shape, HtmlKeepsWhatItsMarkupMeans) {
  EXPECT_EQ(ReadHtml("<h2>Fees</h2><p><s>5</s> 7 m<sup>2</sup><ol start=3><li><p>Pay</p></ol>"
                     "<table><tr><th><th>A<th>B<tr><td><p>x</p><td colspan=2>1</table>")
                .text,
            "## Fees\n~~5~~ 7 m^(2)\n3. Pay\n| | A | B |\n| x | 1 | |\n\n");
}

TEST(Shape, FieldsThatMatchNothingAreReportedUnlessTheCallFailed) {
  v1::ToolOptions options;
  options.add_fields("status");
  EXPECT_TRUE(ShapeResult(R"({"state":"sent"})", options, To(0)).fields_unmatched);
  for (const char* result : {R"({"status":"sent"})", R"({"error":"down"})", "[]", "sent"})
    EXPECT_FALSE(ShapeResult(result, options, To(0)).fields_unmatched) << result;
}

TEST(Shape, ALogKeepsItsEndsAndItsErrors) {
  const std::string quiet = Repeat("compiled a file\n", 300);
  EXPECT_THAT(ShortenLog("begin\n" + quiet + "error: no such table\n" + quiet + "end\n", To(150)),
              AllOf(::testing::StartsWith("begin"), HasSubstr("error: no such table"), ::testing::EndsWith("end\n")));
}

TEST(Shape, AFieldListKeepsThoseFieldsButLeavesAnErrorAlone) {
  const Json order = Json::Parse(R"({"order":{"id":"A1","notes":"long"},"debug":"trace"})").value();
  EXPECT_THAT(KeepFields(order, {"order.id"}, 7).value_or(Json{}).Dump(),
              AllOf(HasSubstr(R"("id":"A1")"), Not(HasSubstr("long")), Not(HasSubstr("trace"))));
  EXPECT_FALSE(KeepFields(Json::Parse(R"({"error":"not found"})").value(), {"order.id"}, 7).has_value());
}

TEST(Shape, MaskedArgumentsKeepTheirSmallValues) {
  const Json masked =
      Json::Parse(MaskArguments(R"({"path":"a.txt","body":")" + Prose(500) + "\"}", 7, Counter())).value();
  EXPECT_EQ(masked["path"].text, "a.txt");
  EXPECT_THAT(masked["body"].text, AllOf(HasSubstr("original: message 7"), Not(HasSubstr(Prose(500)))));
}

TEST(Arguments, AreMaskedDownToAnEmptyListWithNoRoomLeft) {
  std::string tree = R"({"children":[]})";
  for (int depth = 0; depth < 12; ++depth)
    tree = absl::StrCat(R"({"text":")", Prose(200), R"(","children":[)", tree, "]}");
  EXPECT_THAT(MaskArguments(tree, 7, Counter()), AllOf(HasSubstr(R"("children":[])"), Not(HasSubstr(Prose(200)))));
}

TEST(Html, KeepsItsTextPastUnclosedTagsAndEndlessAttributes) {
  std::string page = "<html><body><svg>";
  for (int i = 0; i < 500; ++i) page += "<g>hidden";
  page += "</svg>";
  for (int i = 0; i < 500; ++i) page += "<div>row</span>";
  page += "<p";
  for (int i = 0; i < 500; ++i) absl::StrAppend(&page, " a", i);
  const std::string text = ReadHtml(page + ">The end.").text;
  EXPECT_EQ(std::ranges::count(text, 'w'), 500);
  EXPECT_THAT(text, testing::AllOf(testing::HasSubstr("The end."), testing::Not(testing::HasSubstr("hidden"))));
}

}  // namespace
}  // namespace contextd::test
