#include "service/engine/choose/result_search.h"

#include <memory>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "base/status.h"
#include "base/unicode.h"
#include "memory/session/message.h"
#include "memory/session/typed.h"
#include "memory/store/tables/sessions.h"
#include "re2/re2.h"
#include "retrieval/text/sentences.h"

namespace contextd {
namespace {

constexpr int64_t kPage = 100;
constexpr size_t kMostWords = 16;
constexpr size_t kLongestPhrase = 1024;
constexpr int kResultsQuoted = 6;
constexpr int kLinesQuoted = 3;
constexpr int kResultsNamed = 30;
constexpr size_t kLineBytes = 240;

class Search {
 public:
  explicit Search(const std::string& phrase) : phrase_(absl::StrCat("(?i)(", RE2::QuoteMeta(phrase), ")")) {
    for (const absl::string_view word : absl::StrSplit(phrase, absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty())) {
      if (words_.size() < kMostWords)
        words_.push_back(std::make_unique<RE2>(absl::StrCat("(?i)(", RE2::QuoteMeta(std::string(word)), ")")));
    }
  }

  // Entries come newest first.
  void Read(const storage::LogEntry& entry) {
    if (done() || entry.built_in() || !(entry.has_call() || IsFromHarness(entry.message()))) return;
    const std::string text = TextOf(entry.message());
    if (!Find(text)) return;
    std::string quoted;
    int matches = 0;
    int number = 0;
    for (const absl::string_view line : Lines(text)) {
      ++number;
      const std::optional<size_t> at = Find(line);
      if (!at || ++matches > kLinesQuoted) continue;
      const size_t start = CharacterStart(line, *at - std::min(*at, kLineBytes / 2));
      const absl::string_view part = Prefix(line.substr(start), kLineBytes);
      absl::StrAppend(&quoted, number, ": ", start > 0 ? "…" : "", part, start + part.size() < line.size() ? "…" : "",
                      "\n");
    }
    if (matches == 0) return;
    const int64_t sequence = entry.message().sequence();
    if (++found_ > kResultsQuoted) {
      absl::StrAppend(&text_, found_ == kResultsQuoted + 1 ? "Also in messages " : ", ", sequence, done() ? ", …" : "");
      return;
    }
    absl::StrAppend(&text_, "[message ", sequence, entry.has_call() ? ", result of " + entry.call().name() : "", "]\n",
                    quoted);
    if (matches > kLinesQuoted) absl::StrAppend(&text_, "[", matches - kLinesQuoted, " more lines match]\n");
  }

  bool done() const { return found_ >= kResultsQuoted + kResultsNamed; }
  std::string Answer() const { return found_ > 0 ? text_ : "No earlier result has a line with all of those words."; }

 private:
  // Where the phrase stands, or else its first word, if all its words are there.
  std::optional<size_t> Find(absl::string_view text) const {
    re2::StringPiece match;
    for (size_t i = words_.size(); i-- > 0;) {
      if (!RE2::PartialMatch({text.data(), text.size()}, *words_[i], &match)) return std::nullopt;
    }
    if (re2::StringPiece whole; RE2::PartialMatch({text.data(), text.size()}, phrase_, &whole)) match = whole;
    return match.data() - text.data();
  }

  const RE2 phrase_;
  std::vector<std::unique_ptr<RE2>> words_;
  int found_ = 0;
  std::string text_;
};

}  // namespace

absl::StatusOr<std::string> SearchResults(const CallContext& call, Store& store, const Session& session,
                                          const std::string& phrase) {
  if (IsBlank(phrase)) return Invalid("give a message, or a phrase to find");
  if (phrase.size() > kLongestPhrase) return Invalid("find: is longer than 1 KB");
  Search search(phrase);
  // What this call appended is in the window, and not yet in the store.
  const int64_t folded_through = session.history.checkpoint->window().folded_through();
  const std::vector<WindowMessage>& window = session.history.window;
  for (size_t at = window.size(); at-- > 0;) search.Read(*window[at].entry);
  for (int64_t last = folded_through; last > 0 && !search.done(); last -= kPage) {
    RETURN_IF_ERROR(call.Check());
    std::vector<storage::LogEntry> page;
    RETURN_IF_ERROR(store.Read(call, [&](Transaction& txn) {
      page.clear();
      return ReadEntries(txn, session.key, std::max<int64_t>(last - kPage + 1, 1), last,
                         [&](storage::LogEntry entry) { page.push_back(std::move(entry)); });
    }));
    for (size_t at = page.size(); at-- > 0;) search.Read(page[at]);
  }
  return search.Answer();
}

}  // namespace contextd
