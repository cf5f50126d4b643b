#include "service/audit/call.h"

#include "base/fingerprint.h"
#include "base/unicode.h"
#include "memory/session/message.h"
#include "retrieval/meaning/reading.h"
#include "retrieval/text/sentences.h"
#include "service/assembly/render/units.h"
#include "service/audit/prompt.h"

namespace contextd {
namespace {

constexpr int kMostUnrouted = 8;
constexpr int kRoutedTools = 5;
// In a small window, a history up to this is folded soon enough whatever its share.
constexpr int kShortHistory = 4096;
constexpr int kLongRequest = 1000;
constexpr size_t kEndBytes = 400;

// Whether a long message asks at its start, and not at its end.
bool AsksFirst(const WindowMessage& request) {
  if (request.entry->tokens() < kLongRequest) return false;
  const std::string whole = TextOf(request.message());
  const absl::string_view text = whole;
  const std::vector<absl::string_view> start = Sentences(Prefix(text, kEndBytes));
  const absl::string_view end = text.substr(CharacterStart(text, text.size() - std::min(text.size(), kEndBytes)));
  const auto asks = [](absl::string_view sentence) { return Reading(sentence).Asks(); };
  return !start.empty() && asks(start.front()) && std::ranges::none_of(Sentences(end), asks);
}

}  // namespace

std::vector<v1::Finding> AuditCall(const Draft& draft, bool has_reranker) {
  const AssemblyInput& input = draft.input;
  const Offer& offer = draft.offer;
  const v1::Budget& allowance = draft.allowance();
  const std::string& prompt = draft.system.prompt;
  std::vector<v1::Finding> findings =
      input.agent.RememberedFindings(Fingerprint(prompt, input.model.counter.Count(prompt)) | 1,
                                     [&] { return AuditPrompt(prompt, input.agent.tools(), input.model.counter); });
  const auto add = [&](v1::WarningCode code, std::string problem, int64_t tokens, std::string fix) {
    findings.push_back(NewFinding(code, std::move(problem), tokens, std::move(fix)));
  };
  const v1::Profile& settings = input.agent.settings();

  const int64_t tools = std::ranges::count_if(
      offer.tools, [&](const v1::Tool* tool) { return !input.agent.built_in().contains(tool->name()); });
  if (tools > kMostUnrouted && !offer.routed && !settings.offers_all_tools()) {
    add(v1::WARNING_CODE_UNROUTED_TOOLS, absl::StrCat("all ", tools, " tools are offered at once"),
        offer.tokens * (tools - kRoutedTools) / tools,
        "models choose worse among many; set `max_tools: 8`, and pin the tools that every task needs");
  }

  const int half = input.model.facts->window() / 2;
  const v1::HistoryOptions& history = settings.history();
  if (allowance.history() > std::max(half, kShortHistory) && input.model.known && !settings.automatic() &&
      history.max_raw_turns() + history.max_raw_tokens() == 0) {
    add(v1::WARNING_CODE_NO_FOLDING,
        absl::StrCat("history is not folded until it takes ", Grouped(allowance.history()),
                     " tokens, over half the model's window"),
        allowance.history() - half, absl::StrCat("set budget.history below ", Grouped(half)));
  } else if (history.has_summaries_tokens() && history.summaries_tokens() == 0) {
    add(v1::WARNING_CODE_NO_FOLDING, "folds leave no summary of the turns they drop", allowance.history() / 2,
        "give history.summaries_tokens some room, or leave it unset");
  }

  const v1::RetrievalOptions& retrieval = settings.retrieval();
  const bool turned_off = retrieval.has_rerank() && !retrieval.rerank();
  if ((turned_off || !has_reranker) &&
      (!retrieval.collections().empty() || input.request.documents_size() > retrieval.max_passages())) {
    add(v1::WARNING_CODE_NO_RERANKING, "passages are chosen without a reranker",
        std::min<int64_t>(settings.budget().retrieved(),
                          int64_t{retrieval.max_passages()} * retrieval.passage_tokens()),
        turned_off ? "set retrieval.rerank" : "start the server with --reranker_dir or --rerank_url");
  }

  if (allowance.output() == 0) {
    add(v1::WARNING_CODE_NO_OUTPUT_RESERVE, "no room is kept for the reply, and its length has no limit",
        input.model.facts->max_output(), "set budget.output or output.kind");
  }

  const WindowMessage* live = LiveMessage(draft.session().history.window);
  if (live != nullptr && input.request.task().empty() && !input.agent.input().IsPaste(*live->entry) &&
      AsksFirst(*live)) {
    add(v1::WARNING_CODE_TASK_NOT_LAST, "a long message has its question at the start", live->entry->tokens(),
        "send the material as `documents`, or set input.index_documents");
  }
  return findings;
}

}  // namespace contextd
