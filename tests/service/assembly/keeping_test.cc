#include "absl/strings/match.h"
#include "base/json.h"
#include "tests/service/assembly/workbench.h"
#include "tests/support/messages.h"

// What a fold keeps under the profile `auto`.
namespace contextd::test {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

// Reads long files until there have been this many more folds.
v1::AssembleContextResponse ReadOn(Workbench& bench, int folds = 2) {
  for (unsigned step = 0; step < 500; ++step) {
    const int64_t file = bench.session.record.last_sequence();
    bench.UseTool("read", absl::StrCat(R"({"path":"f)", file, R"(.txt"})"), Prose(3000, file));
    v1::AssembleContextResponse reply = bench.Assemble();
    if (Folded(reply) && --folds == 0) return reply;
  }
  throw std::runtime_error("the session does not fold");
}

std::string Contract(int clauses) {
  std::string text;
  for (int n = 1; n <= clauses; ++n)
    absl::StrAppend(&text, "Clause ", n, ": the carrier owes ", 50'000 + n, " euros for a late load.\n");
  return text;
}

std::vector<v1::WarningCode> Warnings(const v1::AssembleContextResponse& reply) {
  std::vector<v1::WarningCode> codes;
  for (const v1::Warning& warning : reply.warnings()) codes.push_back(warning.code());
  return codes;
}

TEST(Given, WhatAPersonTypedOrPastedStaysWholeAtAnySize) {
  Workbench bench("profile:'auto'", "gpt-4.1");
  const std::vector<std::string> given = {absl::StrCat("<job_spec>\n", Prose(600, 1), "\n</job_spec>"), "hm ok",
                                          Prose(1200, 2), Contract(6000)};
  for (const std::string& text : given) {
    bench.Say(v1::ROLE_USER, text);
    bench.Say(v1::ROLE_ASSISTANT, "Read.");
  }
  bench.Say(v1::ROLE_USER, "Check the files against it.");
  const v1::AssembleContextResponse reply = ReadOn(bench, 3);
  for (const std::string& text : given)
    EXPECT_TRUE(absl::StrContains(TextOfRequest(reply), text)) << text.substr(0, 40);
  EXPECT_THAT(Warnings(reply), Not(Contains(v1::WARNING_CODE_GIVEN_CUT)));
}

TEST(Given, ADocumentThatFitsTheWindowCausesNoFold) {
  Workbench bench("profile:'auto'");
  bench.Say(v1::ROLE_USER, Contract(6200));
  for (int n = 0; n < 20; ++n) {
    bench.Say(v1::ROLE_ASSISTANT, "It is as stated.");
    bench.Say(v1::ROLE_USER, absl::StrCat("And clause ", n, "?"));
    const v1::AssembleContextResponse reply = bench.Assemble();
    ASSERT_GT(reply.input_tokens(), 100'000);
    EXPECT_FALSE(Folded(reply));
    EXPECT_THAT(Warnings(reply), Not(Contains(v1::WARNING_CODE_SLOT_OVERRUN)));
  }
}

TEST(Given, ADocumentPastTheWindowShowsWhatEachRequestAsksAboutAndSaysSo) {
  Workbench bench("profile:'auto' budget{max_input:9000}");
  bench.Say(v1::ROLE_USER, Contract(3000));
  for (const int clause : {1700, 2345}) {
    bench.Say(v1::ROLE_ASSISTANT, "Go ahead.");
    bench.Say(v1::ROLE_USER, absl::StrCat("What is owed under clause ", clause, "?"));
    const v1::AssembleContextResponse reply = bench.Assemble();
    EXPECT_LE(reply.input_tokens(), 9000);
    EXPECT_THAT(TextOfRequest(reply), AllOf(HasSubstr(absl::StrCat(50'000 + clause, " euros")), HasSubstr("Clause 1: "),
                                            HasSubstr("too long for the context window")));
    EXPECT_THAT(Warnings(reply), Contains(v1::WARNING_CODE_GIVEN_CUT));
    EXPECT_THAT(reply.epoch_causes(), Not(IsEmpty()));
  }
}

TEST(Given, WhatCameThroughAToolOrAHarnessStaysAndARoutineReminderGoes) {
  const std::string plan = "First we split the table.\n\nThen we copy rows in batches of 250.";
  const std::string guide = absl::StrCat("# Releases\n\n", Prose(200, 1), " Tag with the prefix rel-.");
  const std::string nag =
      "\n<system-reminder>Consider whether the task list needs an update before you go on.</system-reminder>";
  Workbench bench("profile:'auto'");
  bench.Say(v1::ROLE_USER, "Migrate the orders.");
  bench.UseTool("propose", Json::Object().Add("text", Json::String(plan)).Dump(), "User has approved it.");
  bench.UseTool("load", R"({"name":"releases"})", guide);
  bench.UseTool("sh", R"({"command":"make wipe"})", "The user refused this. They wrote:\nOnly ever wipe the copy.");
  for (const char* file : {"a", "b", "c"})
    bench.UseTool("read", absl::StrCat(R"({"path":")", file, "\"}"), Prose(4000) + nag);
  bench.UseTool("read", R"({"path":"db/x"})",
                Prose(4000) + "\n<system-reminder>In this folder, every query must name its schema.</system-reminder>");
  ReadOn(bench);
  EXPECT_THAT(bench.Summary(), AllOf(HasSubstr(plan), HasSubstr(guide), HasSubstr("Only ever wipe the copy."),
                                     HasSubstr("must name its schema"), Not(HasSubstr("task list"))));
}

TEST(Given, WordsBeforeANoticeThatRecursStay) {
  const std::string nag =
      "\n<system-reminder>Consider whether the list needs an update before you go on.</system-reminder>";
  Workbench bench("profile:'auto'");
  bench.Say(v1::ROLE_USER, "Port the parser to the new grammar.");
  for (int n = 0; n < 3; ++n) {
    bench.Say(v1::ROLE_ASSISTANT, "Started.");
    bench.Say(v1::ROLE_USER, "continue" + nag);
    ReadOn(bench, 1);
  }
  EXPECT_THAT(bench.Summary(), HasSubstr("Port the parser to the new grammar."));
}

TEST(Given, RulesAsBulletsBehindOnePreambleAllStay) {
  Workbench bench("profile:'auto'");
  bench.Say(v1::ROLE_USER, "Tidy up.");
  for (const char* folder : {"web", "api", "ops"}) {
    const std::string rules = absl::StrCat("\n<system-reminder>", Repeat("rules of a folder ", 30), "\n- lint ", folder,
                                           " first\n- no tabs</system-reminder>");
    bench.UseTool("read", absl::StrCat(R"({"path":")", folder, "\"}"), Prose(4000) + rules);
  }
  ReadOn(bench);
  EXPECT_THAT(bench.Summary(), AllOf(HasSubstr("lint web"), HasSubstr("lint api"), HasSubstr("lint ops")));
}

TEST(Given, PicturesThatPassTheWindowLeaveRoomForTheTask) {
  Workbench bench("profile:'auto' budget{max_input:9000}");
  bench.Say(v1::ROLE_USER, Contract(30));
  for (int n = 0; n < 30; ++n) {
    bench.Say(v1::ROLE_ASSISTANT, "Seen.");
    v1::Message picture;
    picture.set_role(v1::ROLE_USER);
    picture.add_parts()->mutable_image()->set_url("https://example.com/a.png");
    bench.Append(picture);
    EXPECT_THAT(TextOfRequest(bench.Assemble()), HasSubstr("Clause 1: ")) << n;
  }
}

TEST(Fetched, APageOrARecordThatNamesAUserIsNotGiven) {
  Workbench bench("profile:'auto'");
  bench.Say(v1::ROLE_USER, "Look around.");
  bench.UseTool("navigate", R"({"url":"https://example.com"})", Prose(900, 1));
  bench.UseTool("get_guide", "{}", "This guide shows the user how. " + Prose(900, 2));
  EXPECT_THAT(TextOfRequest(ReadOn(bench, 3)), AllOf(Not(HasSubstr(Prose(900, 1))), Not(HasSubstr(Prose(900, 2)))));
}

TEST(Concluded, PastTheAllowanceTheOldestGoByParagraphsAndWhatWasTakenUpGoesLast) {
  Workbench bench("profile:'auto' history{detail:0}");
  const std::string review = "Here is what I found:\n\n1. The lock leaks.\n\n2. The clock drifts.";
  bench.Say(v1::ROLE_USER, "Review it.");
  bench.Say(v1::ROLE_ASSISTANT, review);
  bench.Say(v1::ROLE_USER, "fix both");
  std::vector<std::string> paragraphs;
  for (unsigned n = 0; n < 15; ++n) {
    bench.UseTool("sh", R"({"command":"ls"})", "a");
    paragraphs.insert(paragraphs.end(), {Prose(100, 2 * n), Prose(100, (2 * n) + 1)});
    bench.Say(v1::ROLE_ASSISTANT, absl::StrCat(paragraphs.end()[-2], "\n\n", paragraphs.back()));
    bench.Say(v1::ROLE_USER, "Why is the next module so slow?");
  }
  const std::string text = TextOfRequest(ReadOn(bench, 3));
  EXPECT_THAT(text, AllOf(HasSubstr(review), HasSubstr(paragraphs.back()), Not(HasSubstr(paragraphs.front()))));
  for (const std::string& each : paragraphs)
    EXPECT_EQ(absl::StrContains(text, each), absl::StrContains(text, each.substr(0, 50))) << each;
}

TEST(Concluded, AReportAndTheOutcomeOfACommandOutlastSearchesAndFileText) {
  const std::string report = absl::StrCat(Prose(300, 1), "\n\n- The cache is never flushed.");
  Workbench bench("profile:'auto'");
  bench.Say(v1::ROLE_USER, "Find the leak.");
  bench.UseTool("delegate", R"({"task":"Look through every module for a place where memory is held."})", report);
  bench.UseTool("sh", R"({"command":"git push"})", absl::StrCat("Counting objects\n", Prose(80), "\nmain -> main"));
  bench.UseTool("sh", R"({"command":"rg needle src | head"})", Prose(80) + "\n" + Prose(80));
  EXPECT_THAT(TextOfRequest(ReadOn(bench, 3)), AllOf(HasSubstr(report), HasSubstr("main -> main"),
                                                     Not(HasSubstr("needle")), Not(HasSubstr("message "))));
}

TEST(Fetched, AValueThatFieldsRemovedIsNotInTheRecord) {
  Workbench bench("profile:'auto' tool_options{key:'get_user' value{fields:'name'}}");
  bench.Say(v1::ROLE_USER, "Greet her.");
  bench.UseTool("get_user", "{}", R"({"name":"Ilse","salary":"71000"})");
  bench.Say(v1::ROLE_ASSISTANT, "Hello.");
  bench.Assemble();
  EXPECT_THAT(bench.FoldAll(), AllOf(HasSubstr("Ilse"), Not(HasSubstr("71000"))));
}

TEST(Fetched, ASessionThatKeepsReadingAgainFoldsLaterAndKeepsMore) {
  const auto first_fold = [](int64_t read_again) {
    Workbench bench("profile:'auto'", "gpt-4.1");
    bench.session.record.mutable_ledger()->set_reread_tokens(read_again);
    bench.Say(v1::ROLE_USER, "Tidy up.");
    const int kept = ReadOn(bench, 1).input_tokens();
    return std::pair(bench.session.record.last_sequence(), kept);
  };
  EXPECT_EQ(first_fold(1000), first_fold(0));
  EXPECT_GT(first_fold(9000).first, first_fold(0).first);
  EXPECT_GT(first_fold(9000).second, first_fold(0).second * 3 / 2);
}

TEST(Harness, AnUntaggedNoteAfterAResultIsNotTheRequestButAPersonsWordsThereAre) {
  const auto is_harness = [](const std::string& text) {
    Workbench bench("profile:'auto'");
    bench.Say(v1::ROLE_USER, "Update the notebook.");
    bench.UseTool("enable", "{}", "ok");
    bench.Say(v1::ROLE_USER, text);
    return bench.session.history.window.back().message().author() == v1::AUTHOR_HARNESS;
  };
  for (const std::string& text : {std::string("Plugin enabled."), "# Notebooks\n" + Repeat("Run each cell.\n", 12)})
    EXPECT_TRUE(is_harness(text)) << text;
  for (const char* text : {"Stop, wrong notebook.", "I fixed it, so it is not needed.", "The build failed.", "继续"})
    EXPECT_FALSE(is_harness(text)) << text;
}

}  // namespace
}  // namespace contextd::test
