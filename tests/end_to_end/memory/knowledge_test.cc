// Passages, knowledge collections and `contextd ingest`.

#include "absl/strings/str_cat.h"
#include "contextd/v1/knowledge.pb.h"
#include "retrieval/text/outline.h"
#include "tests/support/memories.h"

namespace contextd::test {
namespace {

constexpr const char* kSubscribed = "agent{retrieval{collections:'help'}}";

v1::PutDocumentResponse Put(const Service& service, const std::string& id, const std::string& text,
                            const std::string& fields = "collection:'help'") {
  return service.Call<v1::PutDocumentResponse>(
      absl::StrCat("document{document_id:'", id, "' text:", Literal(text), " ", fields, "}"));
}

std::string Documents(const std::vector<std::string>& texts) {
  std::string fields;
  for (size_t i = 0; i < texts.size(); ++i)
    absl::StrAppend(&fields, "documents{id:'", i, "' text:", Literal(texts[i]), "}");
  return fields;
}

TEST(Passages, KeepTheHitSentenceWithOneEitherSide) {
  const Service service;
  const Mind ann(service);
  EXPECT_EQ(ann.Ask("When does the ferry sail?", Documents({"One. Two. Three. The ferry sails at six. Five. Six."}))
                .Block("documents"),
            "<documents>\n[0]\n… Three. The ferry sails at six. Five. …\n</documents>");
  const Context chinese = ann.Ask("渡轮几点开？", Documents({"甲。乙。丙。渡轮六点开。戊。己。"}));
  EXPECT_EQ(chinese.Block("documents"), "<documents>\n[0]\n… 丙。渡轮六点开。戊。 …\n</documents>");
  EXPECT_TRUE(chinese.Omits(v1::OMISSION_REASON_DOCUMENT_EXCERPTED));
}

TEST(Passages, AreThreeAtMostCappedAndFreeOfNearDuplicates) {
  const Service service;
  const std::string best = "The ferry timetable changes in winter. " + Prose(100);
  const Context context = Mind(service).Ask(
      "ferry timetable", "agent{retrieval{passage_tokens:60}}" +
                             Documents({best, best + " Printed.", Repeat("A ferry docks here. ", 200),
                                        "Ferry fares rose.", "Ferry crews strike.", "Trains run late."}));
  ASSERT_EQ(context.reply.citations_size(), 3);
  EXPECT_EQ(context.reply.citations(0).document_id(), "0");
  EXPECT_THAT(context.text, Not(HasSubstr("[1]")));
  EXPECT_TRUE(context.Omits(v1::OMISSION_REASON_DOCUMENT_DUPLICATE));
  EXPECT_LT(context.slot(v1::SLOT_RETRIEVED).tokens(), 3 * 60);
}

TEST(Passages, TheRerankerFindsTheAnswerThatSharesNoKeyword) {
  const Service service({"--reranker_dir=" + InBuild("assets/reranker").string()});
  const auto best = [&](const std::string& rerank) {
    return Mind(service)
        .Ask("How long do refunds take?",
             "agent{retrieval{" + rerank + "}}" +
                 Documents({"Take the long path to the lake.",
                            "Your money is returned to your card within five working days."}))
        .reply.citations(0)
        .document_id();
  };
  EXPECT_EQ(best(""), "1");
  EXPECT_EQ(best("rerank:false"), "0");
}

TEST(Knowledge, IsChunkedAtSentencesIntoThreeToFiveHundredTokens) {
  for (const int tokens : {620, 1010, 1520, 5000}) {
    for (const std::string& text : {Prose(tokens), Repeat("仓库盘点发现货架编号混乱。", tokens / 9)}) {
      for (const std::string& chunk : ChunksInContext(text, 300, 500, Counter())) {
        EXPECT_THAT(Counter().Count(chunk), AllOf(::testing::Ge(300), ::testing::Le(500))) << tokens;
        EXPECT_TRUE(absl::EndsWith(chunk, ".") || absl::EndsWith(chunk, "。"));
      }
    }
  }
}

TEST(Knowledge, ReachesOnlySubscribersAndOnlyWhenOnTopic) {
  const Service service;
  EXPECT_EQ(Put(service, "returns", Prose(900) + " Refunds take five working days. " + Prose(900, 1),
                "collection:'help' title:'Returns' url:'https://shop.example/r'")
                .chunks(),
            4);
  Put(service, "pets", "Dogs are welcome in all our stores.");
  Put(service, "运费", "满九十九元免运费。");
  Put(service, "secret", "Refunds cost us dearly.", "collection:'internal'");
  const Mind ann(service);
  const Context context = ann.Ask("How long do refunds take?", kSubscribed);
  EXPECT_THAT(context.Block("documents"), AllOf(HasSubstr("[returns] Returns https://shop.example/r (updated "),
                                                HasSubstr("five working days"), Not(HasSubstr("dearly"))));
  EXPECT_EQ(context.reply.citations(0).ShortDebugString(),
            R"(collection: "help" document_id: "returns" title: "Returns" url: "https://shop.example/r")");
  EXPECT_THAT(ann.Ask("运费怎么算？", kSubscribed).text, HasSubstr("九十九元"));
  service.Settle();
  EXPECT_THAT(ann.Ask("Can I bring my puppy to the shop?", kSubscribed).text, HasSubstr("Dogs are welcome"));
  for (const char* unrelated : {"Thanks!", "Who discovered oxygen?"})
    EXPECT_EQ(ann.Ask(unrelated, kSubscribed).texts.size(), 1);
  EXPECT_EQ(ann.Ask("How long do refunds take?").texts.size(), 1);
}

TEST(Knowledge, IsFilteredByMetadataAndRankedWithTheCallersDocuments) {
  const Service service;
  Put(service, "eu", "Refunds take 14 days in Europe.", "collection:'help' metadata{key:'region' value:'eu'}");
  Put(service, "us", "Refunds take 30 days in America.", "collection:'help' metadata{key:'region' value:'us'}");
  EXPECT_THAT(
      Mind(service)
          .Ask("How long do refunds take?", absl::StrCat(kSubscribed, "knowledge_filter{key:'region' value:'us'}",
                                                         Documents({"Refunds go to the same card."})))
          .Block("documents"),
      AllOf(HasSubstr("30 days"), HasSubstr("same card"), Not(HasSubstr("14 days"))));
}

TEST(Knowledge, HoldsForATurnUntilItsDocumentIsReplacedOrDeleted) {
  const Service service;
  Put(service, "d", "Refunds take five days.");
  Put(service, "d", "Other collection.", "collection:'other'");
  const Chat chat(service, "retrieval{collections:'help'}");
  const Context first = chat.Assemble({User("How long do refunds take?")});
  Put(service, "e", "Refunds take longer at Christmas.");
  EXPECT_TRUE(Put(service, "d", "Refunds take five days.").unchanged());
  EXPECT_EQ(chat.Assemble().reply.request_json(), first.reply.request_json());

  Put(service, "d", "Refunds take nine days.");
  EXPECT_THAT(chat.Assemble().text, AllOf(HasSubstr("nine days"), Not(HasSubstr("five days"))));
  service.Call<v1::DeleteDocumentResponse>("collection:'help' document_id:'d'");
  EXPECT_THAT(chat.Assemble().text, Not(HasSubstr("nine days")));
  EXPECT_THAT(service.Try<v1::GetDocumentResponse>("collection:'help' document_id:'d'"),
              FailsWith(absl::StatusCode::kNotFound, "no document"));
  EXPECT_THAT(Mind(service).Ask("other collection", "agent{retrieval{collections:'other'}}").text,
              HasSubstr("Other collection."));
}

Outcome Ingest(const Service& service, const TempFolder& folder, const std::string& flag = "--collection=help") {
  return RunContextd({"ingest", folder.path(), "--server=" + service.address(), flag}, {"CONTEXTD_COLLECTION=help"});
}

TEST(Ingest, LoadsTextMarkdownAndLinesAndASecondRunChangesNothing) {
  const Service service;
  const TempFolder folder;
  folder.Write("政策/退货.MD", "# Returns\n\nRefunds take five days.\n");
  folder.Write("café.txt", "The café opens at nine.");
  folder.Write("faq.jsonl", R"({"id":7,"text":"Dogs are welcome.","metadata":{"floor":2}})"
                            "\n"
                            R"({"text":"Parking is free."})");
  folder.Write("logo.png", "\x89PNG");
  folder.Write(".git/notes.txt", "Hidden.");
  const Outcome first = Ingest(service, folder);
  EXPECT_THAT(first.out, AllOf(HasSubstr("help: 4 written, 0 unchanged"), HasSubstr("passed over 1")));
  EXPECT_THAT(first.err, HasSubstr("####] 4/4"));
  EXPECT_THAT(Mind(service).Ask("How long do refunds take?", kSubscribed).text,
              HasSubstr("[政策/退货.MD] Returns (updated "));
  EXPECT_EQ(
      service.Call<v1::GetDocumentResponse>("collection:'help' document_id:'7'").document().metadata().at("floor"),
      "2");

  folder.Write("政策/退货.MD", "\xEF\xBB\xBF# Returns\r\n\r\nRefunds take five days.\r\n\r\n");
  EXPECT_THAT(Ingest(service, folder).out, HasSubstr("0 written, 4 unchanged, 0 deleted"));
  std::filesystem::remove(folder.path() + "/faq.jsonl");
  EXPECT_THAT(Ingest(service, folder, "--prune").out, HasSubstr("0 written, 2 unchanged, 2 deleted"));
  const auto page = service.Call<v1::ListDocumentsResponse>("page_size:1");
  EXPECT_EQ(page.documents(0).document_id(), "café.txt");
  EXPECT_EQ(service.Call<v1::ListDocumentsResponse>("page_token:" + Literal(page.next_page_token())).documents_size(),
            1);
}

TEST(Ingest, NamesABadFileAndLoadsNothing) {
  Service service;
  const TempFolder folder;
  folder.Write("a.txt", "Fine.");
  for (const auto& [bytes, error] :
       std::map<std::string, std::string>{{"\n{\"body\":\"x\"}", "z.jsonl: line 2: expected an object with a \"text\""},
                                          {"{\"text\":\"caf\xE9\"}", "is not UTF-8"},
                                          {R"({"id":"a.txt","text":"x"})", "already used in a.txt"}}) {
    folder.Write("z.jsonl", bytes);
    EXPECT_THAT(Ingest(service, folder).err, HasSubstr(error));
  }
  EXPECT_THAT(service.Call<v1::ListDocumentsResponse>("").documents(), IsEmpty());
  folder.Write("z.jsonl", "");
  service.Stop();
  EXPECT_THAT(Ingest(service, folder).err, HasSubstr("no server answers at " + service.address()));
}

}  // namespace
}  // namespace contextd::test
