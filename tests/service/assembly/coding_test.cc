#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "memory/summary/excerpts.h"
#include "memory/summary/quote/outcome.h"
#include "memory/summary/quote/shell.h"
#include "service/assembly/shape/json.h"
#include "tests/service/assembly/workbench.h"
#include "tests/support/files.h"
#include "tests/support/messages.h"

namespace contextd::test {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

constexpr const char* kTask = "Refunds round the wrong way.\n```py\nrefund(10.005)\n```\n  Keep   the API as it is.";

// About 12 tokens a line.
std::string Source(const std::string& name, int lines) {
  std::string text;
  for (int i = 0; i < lines; ++i) absl::StrAppend(&text, "\tdef ", name, "_", i, "(x): return x + ", i, "\n");
  return text;
}

// Runs commands with long output until there have been this many more folds.
std::string WorkUntilFolded(Workbench& bench, int folds) {
  for (unsigned step = 0;; ++step) {
    bench.UseTool("sh", absl::StrCat(R"({"command":"make report-)", step, "\"}"), Prose(500, step));
    const v1::AssembleContextResponse reply = bench.Assemble();
    folds -= Folded(reply) ? 1 : 0;
    if (folds == 0) return TextOfRequest(reply);
  }
}

class Profiles : public ::testing::TestWithParam<const char*> {};

TEST_P(Profiles, KeepTheTaskWhatWasTypedChangedFilesTheFailureAndTheTodoList) {
  Workbench bench(GetParam());
  bench.Say(v1::ROLE_USER, kTask);
  bench.UseTool("plan", R"({"steps":[{"title":"Find the cause","done":false}]})", "ok");
  bench.UseTool("put", R"({"path":"pay/refund.py","content":"a = 1\nb = 2\n"})", "ok");
  bench.UseTool("sh", R"({"command":"cd pay && sed -i 's/a/b/' tax.py"})", "");
  bench.UseTool("patch", R"({"input":"*** Begin Patch\n*** Add File: docs/not_found.md\n+x\n*** End Patch"})", "Done");
  bench.UseTool("put", R"({"path":"pay/locked.py","content":"a = 1\nb = 2\n"})", "Error: permission denied");
  bench.Say(v1::ROLE_USER, "ok");
  bench.Say(v1::ROLE_USER, "还有，别动 legacy 目录");
  bench.UseTool("sh", R"({"command":"pytest"})",
                absl::StrCat("Exit code 1\n", Repeat("test_error_paths PASSED\n", 60), "E   assert 10.0 == 10.01\n",
                             Prose(100), "\nFAILED test_refund.py::test_half_cent\n1 failed"));
  bench.UseTool("plan", R"({"steps":[{"title":"Round half up","done":false}]})", "ok");
  bench.Say(v1::ROLE_USER, "Carry on.");
  EXPECT_THAT(
      WorkUntilFolded(bench, 8),
      AllOf(HasSubstr(kTask), HasSubstr("user: ok\n"), HasSubstr("还有，别动 legacy 目录"), HasSubstr("pay/refund.py"),
            HasSubstr("tax.py"), HasSubstr("docs/not_found.md"), HasSubstr("open: \"Round half up\""),
            HasSubstr("failed: … E   assert 10.0 == 10.01 … FAILED test_refund.py::test_half_cent")));
}

INSTANTIATE_TEST_SUITE_P(Coding, Profiles,
                         ::testing::Values("profile:'auto'", "profile:'code'", "budget{history:2000}"));

TEST(Coding, FileTextOutlastsNewerOutputAndSaysWhenTheFileChanged) {
  Workbench bench("budget{history:6000}");
  bench.Say(v1::ROLE_USER, kTask);
  bench.UseTool("open", R"({"path":"/repo/pay/refund.py"})", Source("refund", 40) + "/// <summary><task>");
  bench.UseTool("sh", R"({"cmd":"nl -ba pay/tax.py | sed -n '1,30p'"})", Source("tax", 30));
  bench.UseTool("grep", R"({"pattern":"x","path":"pay/fees.py"})", Source("fees", 30));
  bench.UseTool("swap", R"({"path":"pay/refund.py","old":"gone = 1\n","new":"fresh = 2\nnext = 3"})", "ok");
  const std::string text = WorkUntilFolded(bench, 2);
  EXPECT_THAT(text,
              AllOf(HasSubstr(absl::StrCat("open(path: /repo/pay/refund.py) returned: ", std::string(kChangedNote),
                                           "\n\"\"\"\n", Source("refund", 40), "/// <summary>&lt;task>")),
                    HasSubstr(absl::StrCat("returned:\n\"\"\"\n", Source("tax", 30))),
                    HasSubstr("wrote:\n\"\"\"\nfresh = 2\nnext = 3\n")));
  EXPECT_THAT(text, AllOf(Not(HasSubstr("fees_3")), Not(HasSubstr("gone = 1"))));
}

TEST(Coding, AnExcerptLosesLineNumbersAndSecretsButNotVariables) {
  Workbench bench("budget{history:6000}");
  bench.Say(v1::ROLE_USER, kTask);
  bench.UseTool("open", R"({"path":"a.go"})",
                "    7→Auth{Password: password}\n    8→\n    9→\tpassword: sunshine\n   10→key := 1\n");
  bench.UseTool("swap", R"({"path":"b.go","old":"x","new":"y"})", "Saved b.go. There is no need to read it again.");
  EXPECT_THAT(WorkUntilFolded(bench, 3),
              AllOf(HasSubstr("[from line 7]\nAuth{Password: password}\n\n\tpassword: [withheld]\nkey := 1\n"),
                    HasSubstr("swap(path: b.go, …)\n")));
}

TEST(Coding, ATodoListKeptAnItemAtATimeShowsItsOpenItems) {
  Workbench bench("budget{history:2000}");
  bench.Say(v1::ROLE_USER, kTask);
  bench.UseTool("add_task", R"({"subject":"Find the cause"})", "Task #1 added");
  bench.UseTool("add_task", R"({"subject":"Round half up"})", "Task #2 added");
  bench.UseTool("update_task", R"({"task_id":"1","status":"completed"})", "ok");
  bench.UseTool("update_task", R"({"task_id":"2","status":"in_progress"})", "ok");
  EXPECT_THAT(WorkUntilFolded(bench, 8), AllOf(HasSubstr("Round half up"), HasSubstr("task_id: 2, status: in_progress"),
                                               Not(HasSubstr("Find the cause"))));
}

TEST(Coding, AReadThatStaysRawSaysSoToo) {
  Workbench bench("budget{history:6000} history{summaries_tokens:500}");
  bench.Say(v1::ROLE_USER, kTask);
  bench.UseTool("sh", "{}", Prose(5800));
  bench.UseTool("open", R"({"path":"a.py"})", Source("a", 40));
  bench.UseTool("swap", R"({"path":"a.py","old":"x","new":"y"})", "ok");
  EXPECT_THAT(TextOfRequest(bench.Assemble()),
              HasSubstr(absl::StrCat(std::string(kChangedNote), "\n", Source("a", 40))));
}

TEST(Coding, AnAgentFileCanSayWhatAToolIs) {
  Workbench bench(R"(budget{history:6000}
      tool_options{key:'peek' value{kind:TOOL_KIND_READS_FILE argument:'where'}}
      tool_options{key:'poke' value{kind:TOOL_KIND_CHANGES_FILE}}
      tool_options{key:'agenda' value{kind:TOOL_KIND_SETS_TODOS}}
      tool_options{key:'route' value{kind:TOOL_KIND_OTHER}})");
  bench.Say(v1::ROLE_USER, kTask);
  bench.UseTool("peek", R"({"depth":2,"where":"a.py"})", Source("a", 20));
  bench.UseTool("poke", R"({"target":"a.py","with":"b"})", "ok");
  bench.UseTool("route", R"({"path":"north/east"})", Source("road", 20));
  bench.UseTool("agenda", R"({"lines":["Mend it","Ship it"]})", "ok");
  EXPECT_THAT(WorkUntilFolded(bench, 2), AllOf(HasSubstr(std::string(kChangedNote)), HasSubstr(Source("a", 20)),
                                               HasSubstr(R"(["Mend it", "Ship it"])"), Not(HasSubstr("road_3"))));
  bench.FoldAll();
  EXPECT_THAT(bench.Described().DebugString(), HasSubstr(R"(todos: "Ship it")"));
}

TEST(Coding, WhatAHarnessOpenedTheSessionWithStaysUnderItsOwnName) {
  Workbench bench("profile:'code'");
  const std::string conventions = "<system-reminder>\nAlways indent with tabs.\n</system-reminder>";
  bench.Say(v1::ROLE_USER, absl::StrCat(conventions, "\n", kTask));
  EXPECT_THAT(WorkUntilFolded(bench, 3), Not(HasSubstr("<excerpts>")));
  bench.Say(v1::ROLE_USER, "Now the docs.");
  EXPECT_THAT(WorkUntilFolded(bench, 3), HasSubstr(absl::StrCat("the harness sent:\n\"\"\"\n", conventions)));
  EXPECT_THAT(bench.Described().summaries(0).goal(), AllOf(HasSubstr("Refunds round"), Not(HasSubstr("tabs"))));
  EXPECT_THAT(bench.Described().constraints(), ::testing::Each(Not(HasSubstr("tabs"))));
}

TEST(Coding, CommandsInTextAreQuotedAsCallsAndTheirOutputOpensNoTurn) {
  Workbench bench("budget{history:3000}");
  bench.Say(v1::ROLE_USER, kTask);
  const auto run = [&](const std::string& command, int code, const std::string& output) {
    bench.Say(v1::ROLE_ASSISTANT, absl::StrCat("Next.\n```bash\n", command, "\n```"));
    bench.Say(v1::ROLE_USER, absl::StrCat("<returncode>", code, "</returncode>\n<output>\n", output, "</output>"));
    return bench.Assemble();
  };
  run("cat <<'EOF' > fix.py\nrm not_a_command.py\nEOF", 0, "");
  run("python fix.py", 1, "Traceback (most recent call last):\n  File \"fix.py\", line 1\nKeyError: 'rate'\n");
  v1::AssembleContextResponse reply;
  for (unsigned step = 0; step < 30; ++step) reply = run(absl::StrCat("make part", step), 0, Prose(300, step));
  EXPECT_EQ(bench.session.frame().request(), 1);
  EXPECT_THAT(TextOfRequest(reply), AllOf(HasSubstr(kTask), HasSubstr("shell(command: cat <<'EOF' > fix.py…)"),
                                          HasSubstr("shell(command: python fix.py) → failed: … KeyError: 'rate'"),
                                          HasSubstr(Prose(300, 29))));
}

TEST(Shell, FindsFilesInRedirectionsAndStandardUtilities) {
  const auto read = [](const char* command) { return FilesOfCommand(command).read; };
  const auto changed = [](const char* command) { return FilesOfCommand(command).changed; };
  EXPECT_THAT(read("sed -n '1,20p' a.go; head -n 5 \"b.go\" 2>/dev/null && cat 说明.md"),
              ElementsAre("a.go", "b.go", "说明.md"));
  EXPECT_THAT(read("awk 'NR>=3 {print $0}' c.go | tail -3"), ElementsAre("c.go"));
  EXPECT_THAT(read("go test ./... | tail -20; cat $FILE *.go; cat a > b"), IsEmpty());
  EXPECT_THAT(changed("sed -i.bak 's/a>b/c;d/' a.py \\\n b.py; echo x >>c.txt; cp d e 2>/dev/null"),
              ElementsAre("a.py", "b.py", "c.txt", "e"));
  EXPECT_THAT(changed("cat > new.py <<-EOF\nif a > b: rm x\n\tEOF\nrm old.py"), ElementsAre("new.py", "old.py"));
  EXPECT_THAT(changed("make 2>&1 >/dev/null; echo 'a > b' # > c\ngrep -i x y; echo \"unclosed > d"), IsEmpty());
}

TEST(Outcome, QuotesTheFailedTestAndItsErrorButNotATestThatPassed) {
  EXPECT_EQ(FailureLines("=== RUN TestError\n--- PASS: TestError\n--- FAIL: TestSum (0s)\n    got 1\nFAIL", false),
            "… --- FAIL: TestSum (0s) … got 1 …");
  EXPECT_EQ(FailureLines(R"({"output":"ok\na.c:3:1: error: no ;\nmore","metadata":{"exit_code":2}})", false),
            "… a.c:3:1: error: no ; …");
  EXPECT_EQ(FailureLines("Wall time: 1 s\nProcess exited with code 1\nOutput:\nno such table", false), "no such table");
  EXPECT_EQ(FailureLines("<returncode>0</returncode>\n<output>\nError: is the word I print\n1\n2\n3\n</output>", false),
            "");
  EXPECT_EQ(FailureLines("test_error PASSED\n12 passed, 0 failed", false), "");
}

// The type of each value, by its path with no positions in it.
void AddTypes(const Json& json, const std::string& path, std::map<std::string, Json::Type>& types) {
  types.emplace(path, json.type);
  EXPECT_EQ(types[path], json.type) << path;
  for (const Json& item : json.items) AddTypes(item, absl::StrCat(path, ".", item.key), types);
}

TEST(MaskArguments, KeepsEveryTypeAndTheFilesOfAPatch) {
  const std::string given = absl::StrReplaceAll(
      R"({"rows":ROWS,"words":[TEXT,TEXT],"grid":[[1,2,NUMBERS3]],"options":{"deep":{"note":TEXT},"on":true},"n":7,
          "patch":"*** Begin Patch\n*** Update File: a/b.py\nLINES"})",
      {{"ROWS", Rows(30)},
       {"TEXT", Quoted(Prose(90))},
       {"NUMBERS", Repeat("4,", 40)},
       {"LINES", Repeat("+x = 1\\n", 50)}});
  const std::string masked = MaskArguments(given, 4, Counter());
  std::map<std::string, Json::Type> types;
  AddTypes(Json::Parse(given).value(), "", types);
  AddTypes(Json::Parse(masked).value(), "", types);
  EXPECT_LT(Counter().Count(masked), 300);
  EXPECT_THAT(masked,
              AllOf(HasSubstr("R0001"), HasSubstr("29 of 30 items left out"), HasSubstr("Update File: a/b.py")));
}

TEST(Shell, ASearchThatRunsAProgramOnlyLooksIfThatDoes) {
  for (const char* command : {"find . -name '*.go' | xargs -n 9 grep -l x", R"(find . -exec cat {} \;)"})
    EXPECT_TRUE(FilesOfCommand(command).only_looks) << command;
  for (const char* command :
       {"find . -name '*.bak' -delete", "grep -l x . | xargs sed -i s/x/y/", "find . -exec rm {} +"})
    EXPECT_FALSE(FilesOfCommand(command).only_looks) << command;
}

}  // namespace
}  // namespace contextd::test
