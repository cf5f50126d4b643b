// libFuzzer's entry. FUZZ_TARGET names a format, "files" or "tokenizer".

#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "base/unicode.h"
#include "base/yaml.h"
#include "memory/store/sqlite.h"
#include "service/agent/catalog.h"
#include "service/assembly/shape/result.h"
#include "service/engine/assemble_request.h"
#include "service/engine/read_turn.h"
#include "service/formats/streams/collector.h"
#include "service/formats/streams/events.h"
#include "service/formats/tools.h"

namespace contextd {
namespace {

void Require(bool holds) {
  if (!holds) std::abort();
}

const Catalog& TheCatalog() {
  static const Catalog* const kCatalog = Catalog::Load(CONTEXTD_ASSETS).value().release();
  return *kCatalog;
}

// Without an embedder it never uses its store.
TextSearch& NoTexts() {
  static Store* const kStore = OpenSqlite(CONTEXTD_SCRATCH).value().release();
  static auto* const kTexts = new TextSearch(*kStore, /*embedder=*/nullptr);
  return *kTexts;
}

// Whatever is read must be assembled into JSON in every format, or refused.
void Messages(v1::Format format, const std::string& text) {
  static const auto* const kAgent = new auto(Agent::Compile({}, TheCatalog()).value());
  v1::Turn given;
  given.set_format(format);
  given.set_messages_json(text);
  const absl::StatusOr<Turn> turn = ReadTurn(given, absl::UnixEpoch());
  CallContext call;
  Session stored;
  if (!turn.ok() || !AppendLoaded(call, *turn, TheCatalog().counter(), stored).ok()) return;
  for (const auto& [target, name] : {std::pair(v1::FORMAT_OPENAI_CHAT, "deepseek"),
                                     {v1::FORMAT_OPENAI_RESPONSES, "gpt-5.6"},
                                     {v1::FORMAT_ANTHROPIC, "claude"},
                                     {v1::FORMAT_GEMINI, "gemini"}}) {
    v1::AssembleContextRequest request;
    request.set_format(target);
    const Model model = TheCatalog().FindModel(name, target);
    const Params params = ReadParams(text, model).value_or(Params{});
    const AssemblyInput input{.request = request, .agent = **kAgent, .model = model, .params = params};
    Session session = stored;
    const absl::StatusOr<Assembly> assembly = AssembleRequest({.call = call, .input = input, .texts = NoTexts()},
                                                              /*retriever=*/nullptr, /*memories=*/{}, session);
    if (!assembly.ok()) continue;
    const absl::Status parsed = Json::Parse(ReplyOf(*assembly).request_json()).status();
    Require(parsed.ok() || absl::StrContains(parsed.message(), "nested deeper"));
  }
}

// Events give the same reply however their bytes are cut, and the reply is read or refused.
void Events(const std::string& text) {
  for (const v1::Format format :
       {v1::FORMAT_OPENAI_CHAT, v1::FORMAT_OPENAI_RESPONSES, v1::FORMAT_ANTHROPIC, v1::FORMAT_GEMINI}) {
    const auto collect = [&](size_t piece) {
      EventParser parser;
      Collector collector(format);
      for (size_t at = 0; at < text.size(); at += piece)
        parser.Feed(text.substr(at, piece),
                    [&](absl::string_view data) { collector.Add(Json::Parse(data).value_or(Json{})); });
      return std::move(collector).Finish();
    };
    const Json response = collect(text.size());
    Require(response.Dump() == collect(3).Dump());
    TurnOf(std::make_shared<Delivery>(ReadAnyMessages(response, format).value_or(Delivery{})), absl::UnixEpoch())
        .IgnoreError();
  }
}

// Agent files, tool catalogues, and results as JSON, HTML or logs.
void Files(const std::string& text) {
  v1::Agent agent;
  if (const absl::StatusOr<Json> yaml = ParseYaml(text); yaml.ok() && JsonToProto(*yaml, agent).ok())
    Agent::Compile(agent, TheCatalog()).IgnoreError();
  ReadTools(text).IgnoreError();
  Require(IsUtf8(ShapeResult(text, {}, {40, 1, TheCatalog().counter()}).text));
}

void Tokens(const std::string& text) {
  for (const char* model : {"gpt-4o", "gpt-4"}) {
    const TokenCounter counter = TheCatalog().FindModel(model, v1::FORMAT_OPENAI_CHAT).counter;
    const int count = counter.Count(text);
    Require(std::cmp_less_equal(count, text.size()) && counter.Fits(text, count) &&
            (count == 0 || !counter.Fits(text, count - 1)));
    for (const absl::string_view part : {counter.Head(text, count / 2), counter.Tail(text, count / 2)})
      Require(IsUtf8(part) && counter.Count(part) <= count / 2);
  }
}

}  // namespace
}  // namespace contextd

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const char* const kTarget = std::getenv("FUZZ_TARGET");
  contextd::Require(kTarget != nullptr);
  const std::string text(reinterpret_cast<const char*>(data), size);
  if (!contextd::IsUtf8(text)) return -1;  // Protobuf and ReadTextFile let nothing else through.
  if (contextd::v1::Format format{}; Format_Parse("FORMAT_" + absl::AsciiStrToUpper(kTarget), &format)) {
    contextd::Messages(format, text);
  } else if (kTarget == absl::string_view("events")) {
    contextd::Events(text);
  } else if (kTarget == absl::string_view("files")) {
    contextd::Files(text);
  } else {
    contextd::Tokens(text);
  }
  return 0;
}
