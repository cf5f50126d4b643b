#include "memory/summary/link.h"

#include <cmath>
#include <map>

#include "absl/container/btree_map.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/erase_if.h"
#include "memory/summary/answers.h"
#include "memory/summary/score.h"
#include "memory/summary/todo_items.h"
#include "re2/re2.h"
#include "retrieval/text/cues.h"

namespace contextd {
namespace {

// The next message is held whole up to this many tokens.
constexpr int kShortReply = 48;
// Of the earlier lines that hold a term, this many of the nearest and of the oldest are looked at.
constexpr size_t kLookedAt = 8;
// Two lines are on one subject if this much of their weight is in both. Less will do with each sign of an
// amendment: the earlier line is an order or both hold figures; the later sounds like a correction; they share a word
// that is in no more than kRare lines.
constexpr std::array kSameSubject = {0.5F, 0.25F, 0.1F, 0.05F};
constexpr size_t kRare = 3;
// A word that is in more lines than this marks no subject.
constexpr size_t kCommon = 12;
// The same for meaning, where 0 is unrelated and 1 is equal.
constexpr float kAmendedMeaning = 0.25F;
constexpr int kMostAmended = 2;
// A line on a subject that keeps coming up holds only the newest few of each sort, or it could never be shown.
constexpr int kMostHeld = 2;

constexpr const char* kDigits = "0123456789";

struct Traits {
  bool amends = false;
  // Its runs of digits, sorted.
  std::vector<absl::string_view> digits;
  bool figure = false;
  bool asks = false;
};

std::vector<absl::string_view> DigitsIn(absl::string_view text) {
  std::vector<absl::string_view> runs;
  for (size_t start = 0; (start = text.find_first_of(kDigits)) != absl::string_view::npos;) {
    text.remove_prefix(start);
    text.remove_prefix(runs.emplace_back(text.substr(0, text.find_first_not_of(kDigits))).size());
  }
  std::ranges::sort(runs);
  return runs;
}

// The first two words of a command, after any change of folder or setting of variables.
std::string ProgramOf(const Line& command) {
  static const LazyRE2 kStart = {R"(: "?(?:cd \S+ && |env |\w+=\S+ )*([^\s,"]+(?: [a-z]+\b)?))"};
  std::string program;
  return RE2::PartialMatch(command.text(), *kStart, &program) ? program : command.text();
}

class Linker {
 public:
  Linker(size_t first_new, const Subjects& subjects, LineList& lines)
      : first_new_(first_new), subjects_(subjects), lines_(lines), traits_(lines.size()) {
    for (size_t i = 0; i < lines.size(); ++i) {
      if (!IsSpeech(lines[i])) continue;
      const absl::string_view said = Said(lines[i]);
      traits_[i] = {subjects.reading(i).MayChange(), DigitsIn(said), HasCue(said, Cue::kFigure),
                    subjects.reading(i).Is(Sense::kQuestion)};
    }
  }

  // A long message is held by its most telling line, and by its first if that answers.
  void LinkToNextMessages(const TokenCounter& counter) {
    size_t waiting = 0;
    for (size_t start = first_new_, end = 0; start < lines_.size(); start = end) {
      end = LowerBound(lines_, (lines_[start].sequence() + 1) * kPositions);
      if (!IsPerson(lines_[start])) continue;
      while (!IsPerson(lines_[end - 1])) --end;  // A harness's notices follow.
      const absl::Span<Line> message = absl::MakeSpan(lines_).subspan(start, end - start);
      int tokens = 0;
      for (const Line& line : message) tokens += tokens <= kShortReply ? counter.Count(line.text()) : 0;
      LinkAnswer(tokens, start, end, lines_);
      std::vector<int> scores;
      for (size_t i = start; i < end; ++i) scores.push_back(OwnScore(lines_[i], subjects_.reading(i)).total());
      const size_t best = std::ranges::max_element(scores) - scores.begin();
      const bool takes_back =
          subjects_.reading(start).TakesBack() && !message.front().answers() && scores[best] >= bar::kTelling;
      // A new question closes the subject, and amends nothing.
      bool may_amend = false;
      for (size_t i = start; i < end; ++i) may_amend |= MayAmendByItself(i);
      if (!may_amend && std::any_of(&traits_[start], &traits_[end - 1] + 1, std::mem_fn(&Traits::asks))) {
        waiting = start;
        continue;
      }
      std::vector<int64_t> held;
      for (size_t i = 0; i < message.size(); ++i) {
        if (i == best || message[i].answers() || (tokens <= kShortReply && scores[i] >= bar::kEssential))
          held.push_back(IdOf(message[i]));
      }
      for (; waiting < start; ++waiting) {
        Line& line = lines_[waiting];
        if ((!IsPerson(line) && !IsAssistant(line)) || !line.next().empty()) continue;
        line.mutable_next()->Add(held.begin(), held.end());
        // A message that opens by taking something back is needed even by a line that is itself only a next message.
        if (takes_back && IsPerson(line)) {
          AddNeed(message.front(), line);
          AddNeed(message[best], line);
        }
      }
    }
  }

  // A line amends only a few of those before it. Tying it to all that share a word would chain the whole record
  // together, and then no early line could be kept without all the rest.
  void LinkByWords(size_t to) {
    struct Common {
      float weight = 0;
      int terms = 0;
      // The lines that hold the rarest of them.
      size_t rarest = std::numeric_limits<size_t>::max();
    };
    absl::btree_map<size_t, Common> shared;
    for (const Term term : subjects_.terms(to)) {
      const std::vector<size_t>& holders = subjects_.holders(term);
      const size_t end = std::ranges::lower_bound(holders, to) - holders.begin();
      for (size_t i = 0; i < end; ++i) {
        if (i == kLookedAt && end > 2 * kLookedAt) i = end - kLookedAt;
        Common& common = shared[holders[i]];
        common = {common.weight + subjects_.WeightOf(term), common.terms + 1, std::min(common.rarest, holders.size())};
      }
    }
    std::vector<Candidate> candidates;
    for (const auto& [from, common] : shared) {
      if (!MayAmend(from, to)) continue;
      const bool likely = IsPerson(lines_[to]) && (!traits_[to].asks || traits_[to].amends) &&
                          (lines_[from].standing() || HasOtherFigures(from, to));
      const bool rare = common.rarest <= kRare;
      const int signs = (likely ? 1 : 0) + (SoundsLikeCorrection(to) ? 1 : 0) + (likely && rare ? 1 : 0);
      if (signs == 0 && common.rarest > kCommon) continue;
      const auto [lighter, heavier] = std::minmax({subjects_.weight(from), subjects_.weight(to)});
      const float overlap = common.weight / (signs > 0 ? lighter : std::sqrt(lighter * heavier));
      const float least = kSameSubject.at(signs);
      if (overlap >= least && (common.terms > 1 || (signs > 0 && (rare || (likely && IsPerson(lines_[from]))))))
        candidates.emplace_back(overlap / least, from);
    }
    LinkBest(std::move(candidates), to);
  }

  // For a rule, or a line that sounds like a correction. A piece is stood for by its most telling line.
  void LinkByMeaning(const Meanings& meanings) {
    std::vector<std::pair<size_t, const Meaning*>> known;
    for (const Meaning& meaning : meanings) {
      std::optional<Candidate> best;
      for (size_t i = LowerBound(lines_, meaning.sequence * kPositions);
           i < lines_.size() && lines_[i].sequence() == meaning.sequence; ++i) {
        if (IsPerson(lines_[i]) && absl::StrContains(meaning.text, Said(lines_[i])))
          best = std::max(best, std::optional(Candidate(OwnScore(lines_[i], subjects_.reading(i)).total(), i)));
      }
      if (best) known.emplace_back(best->second, &meaning);
    }
    for (const auto& [to, theirs] : known) {
      std::vector<Candidate> candidates;
      for (const auto& [from, ours] : known) {
        if (to <= from || to < first_new_ || !(SoundsLikeCorrection(to) || lines_[from].standing())) continue;
        const float near = Above(ours->unrelated, Similarity(ours->vector, theirs->vector));
        if (near >= kAmendedMeaning && MayAmend(from, to)) candidates.emplace_back(near, from);
      }
      if (!candidates.empty()) AddNeed(lines_[to], lines_[std::ranges::max(candidates).second]);
    }
  }

  // A call or a record needs the newest call of each tool that changed, or failed to change, something with one of its
  // ids. A call needs its newest repeat, and a request the last change that was made for it.
  void LinkToCalls() {
    absl::flat_hash_map<std::string, std::map<std::string, size_t>> changes;
    absl::flat_hash_map<std::string, size_t> repeats;
    absl::flat_hash_map<std::string, size_t> runs;
    std::map<std::pair<int64_t, std::string>, size_t> results;
    const Line* last_change = nullptr;
    for (size_t i = lines_.size(); i-- > 0;) {
      Line& line = lines_[i];
      if (IsPerson(line)) {
        if (last_change != nullptr && subjects_.reading(i).Asks()) AddNeed(*last_change, line);
        if (i == 0 || lines_[i - 1].sequence() != line.sequence()) last_change = nullptr;
      }
      for (const storage::Field& field : line.fields()) {
        if (!field.identifies()) continue;
        for (const auto& [tool, at] : changes[field.value()]) AddNeed(lines_[at], line);
        if (i >= first_new_ && line.changes()) changes[field.value()].try_emplace(line.speaker(), i);
      }
      if (!IsCall(line)) continue;
      const std::string call = absl::StrCat(line.speaker(), "\n", line.text());
      if (const auto repeat = repeats.find(call); repeat != repeats.end()) AddNeed(lines_[repeat->second], line);
      if (i >= first_new_) repeats.try_emplace(call, i);
      // A command that failed needs the newest run of the same program, which may have passed.
      if (line.command() && line.read_files().empty() && !line.changes()) {
        const auto [run, is_newest] = runs.try_emplace(ProgramOf(line), i);
        if (!is_newest && (line.failed() || line.ends_in_failure() || !line.long_original()) &&
            !line.outcome().empty() && run->second >= first_new_)
          AddNeed(lines_[run->second], line);
      }
      // A call that was folded with no result needs the result that came late.
      const auto [result, is_last] = results.try_emplace(std::pair(line.call_sequence(), line.speaker()), i);
      if (!is_last && line.sequence() == line.call_sequence()) AddNeed(lines_[result->second], line);
      if (i >= first_new_ && line.changes() && last_change == nullptr) last_change = &line;
    }
  }

  // A record needs a later result about its id that gives one of its fields another value.
  void LinkToNewerValues() {
    absl::flat_hash_map<std::pair<std::string, std::string>, std::pair<std::string, size_t>> newest;
    for (size_t i = lines_.size(); i-- > 0;) {
      Line& line = lines_[i];
      if (!IsResult(line)) continue;
      const auto own = std::ranges::find_if(line.fields(), &storage::Field::identifies);
      const Line& call = lines_[LowerBound(lines_, line.sequence() * kPositions)];
      for (const storage::Field& field : line.fields()) {
        const auto later =
            own != line.fields().end() ? newest.find(std::pair(own->value(), field.key())) : newest.end();
        if (later != newest.end() && later->second.first != field.value() &&
            lines_[later->second.second].sequence() > line.sequence())
          AddNeedForResult(later->second.second, line);
        for (const storage::Field& id : call.fields()) {
          if (id.identifies()) newest.try_emplace(std::pair(id.value(), field.key()), field.value(), i);
        }
      }
    }
  }

  // What the assistant said of a result is amended by whatever amends that result.
  void LinkReports() {
    const Line* result = nullptr;
    for (Line& line : lines_) {
      if (!IsSpeech(line) && line.position() <= 1) result = &line;
      if (!IsAssistant(line) || result == nullptr || result->sequence() + 1 != line.sequence()) continue;
      for (const int64_t id : result->needs()) {
        const size_t at = LowerBound(lines_, id);
        if (id > IdOf(line) && at < lines_.size() && IsResult(lines_[at])) AddNeed(lines_[at], line);
      }
    }
  }

  void KeepNewestLinks(Line& line) const {
    std::sort(line.mutable_needs()->begin(), line.mutable_needs()->end(), std::greater());
    std::array<int, 4> held = {};
    EraseIf(*line.mutable_needs(), [&](int64_t id) {
      const size_t at = LowerBound(lines_, id);
      if (id / kPositions <= line.sequence() || at == lines_.size()) return false;
      if (IsAssistant(lines_[at])) return ++held[0] > 1;
      if (!IsSpeech(lines_[at])) return ++held[1] > 3 * kMostHeld;
      return ++held[traits_[at].amends ? 2 : 3] > kMostHeld;
    });
  }

 private:
  // How likely a line is to be amended, and which line it is.
  using Candidate = std::pair<float, size_t>;

  // Any of that result's first parts may hold news of the same thing.
  void AddNeedForResult(size_t part, Line& line) const {
    for (size_t i = part; i < lines_.size() && i <= part + kMostHeld && lines_[i].sequence() == lines_[part].sequence();
         ++i)
      AddNeed(lines_[i], line);
  }

  // Ties the likeliest lines to the one that amends them: a few of a person's, and as many of the assistant's.
  void LinkBest(std::vector<Candidate> candidates, size_t to) {
    std::ranges::sort(candidates, std::greater());
    std::array<int, 2> linked = {};
    for (const auto& [likelihood, from] : candidates) {
      if (++linked[IsAssistant(lines_[from]) ? 1 : 0] <= kMostAmended) AddNeed(lines_[to], lines_[from]);
    }
  }

  // A line that gives the same figures again replaces none.
  bool HasOtherFigures(size_t from, size_t to) const {
    const bool same = !traits_[from].digits.empty() && std::ranges::includes(traits_[to].digits, traits_[from].digits);
    return traits_[from].figure && traits_[to].figure && !same;
  }
  bool MayAmendByItself(size_t line) const {
    const Reading& reading = subjects_.reading(line);
    return traits_[line].amends || traits_[line].figure || lines_[line].answers() || reading.MayBe(Sense::kAnswer) ||
           reading.MayBe(Sense::kRequest) || reading.MayBe(Sense::kRule);
  }
  bool SoundsLikeCorrection(size_t line) const { return IsPerson(lines_[line]) && traits_[line].amends; }

  // A person may amend anything, but the assistant only its own figures. A mere question neither amends nor is amended.
  bool MayAmend(size_t from, size_t to) const {
    const Line& later = lines_[to];
    const bool is_text =
        lines_[from].kind() == storage::LINE_KIND_GIVEN || lines_[from].kind() == storage::LINE_KIND_REPORT;
    if (is_text || lines_[from].pasted() || (IsPerson(lines_[from]) && traits_[from].asks && !traits_[from].figure))
      return false;
    if (later.sequence() == lines_[from].sequence() && !traits_[to].amends) return false;
    if (IsAssistant(later)) return IsAssistant(lines_[from]) && HasOtherFigures(from, to);
    if ((!IsPerson(later) && later.kind() != storage::LINE_KIND_INSTRUCTION) || later.pasted()) return false;
    return traits_[to].amends || traits_[to].figure || !traits_[to].asks;
  }

  const size_t first_new_;
  const Subjects& subjects_;
  LineList& lines_;
  std::vector<Traits> traits_;
};

}  // namespace

void Link(size_t first_new, const Subjects& subjects, const Meanings& meanings, const TokenCounter& counter,
          LineList& lines) {
  Linker linker(first_new, subjects, lines);
  linker.LinkToNextMessages(counter);
  for (size_t i = first_new; i < lines.size(); ++i) linker.LinkByWords(i);
  linker.LinkByMeaning(meanings);
  LinkBriefReplies(first_new, lines);
  LinkTodoItems(lines);
  linker.LinkToCalls();
  linker.LinkToNewerValues();
  linker.LinkReports();
  for (Line& line : lines) linker.KeepNewestLinks(line);
}

}  // namespace contextd
