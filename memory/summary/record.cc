#include "memory/summary/record.h"

#include "base/erase_if.h"
#include "memory/session/typed.h"
#include "memory/summary/link.h"
#include "memory/summary/quote/telling.h"
#include "memory/summary/rank.h"
#include "memory/summary/retention.h"
#include "memory/summary/select.h"
#include "memory/summary/transcript.h"
#include "memory/summary/vital.h"
#include "memory/summary/written.h"
#include "retrieval/text/cues.h"

namespace contextd {
namespace {

// These are added to a line's worth, and put it in a rank above all that have less.
constexpr int kWhilePeopleFit = worth::kVital;
constexpr int kNewestWords = 200;
constexpr int kTask = 300;
// While they only just fit, people's words have this much of a lead.
constexpr int kWhileTheyCompete = 4;
// In work on files, the sentence that leads a reply says more of a turn than its calls do.
constexpr int kReportOnWork = 25;
constexpr int kLeftOut = -1000;
// Shares of the record. While all that people typed fits in the first, it comes before anything else.
constexpr double kPeopleShare = 0.4;
constexpr double kTaskShare = 0.6;
constexpr double kNewestShare = 0.25;
// Written summaries leave up to this much for the task, standing instructions and the newest words.
constexpr double kReservedShare = 0.4;
// For the block's tags, its heading and one date.
constexpr int kFrameTokens = 20;
// At least this much is stored, so that a handoff has something to choose from.
constexpr int kLeastStored = 1500;
// From this share of the slot on, people's words are compared by meaning. Each fold reads a bounded number of them.
constexpr double kComparedFrom = 0.4;
constexpr size_t kMostNew = 96;
constexpr size_t kMostAgain = 16;
constexpr size_t kShortestCompared = 24;

int Share(int tokens, double share) { return static_cast<int>(tokens * share); }

// The record's lines, then those of the window. A pinned message is in both.
LineList AllLines(const storage::Checkpoint& checkpoint, Entries window, const DeclaredTools& declared,
                  const TokenCounter& counter) {
  const auto& kept = checkpoint.digest().record().lines();
  LineList lines(kept.begin(), kept.end());
  for (Line& line : Quote(window, kept.empty() ? nullptr : &*kept.rbegin(), declared, counter)) {
    if (line.sequence() > checkpoint.window().folded_through()) lines.push_back(std::move(line));
  }
  return lines;
}

int SizeOf(const Line& line, const TokenCounter& counter) {
  constexpr int kCallTokens = 3;
  constexpr int kFenceTokens = 1;
  if (!IsCall(line)) return counter.Count(line.text()) + (line.text().starts_with("\n") ? kFenceTokens : 0);
  return kCallTokens + counter.Count(line.speaker()) + counter.Count(line.text()) + counter.Count(line.outcome()) +
         (line.long_original() ? kCallTokens : 0);
}

void ForgetLine(int64_t sequence, Line& line) {
  constexpr const char* kRedacted = "[redacted]";
  if (IsCall(line) && line.call_sequence() != sequence) {
    line.set_outcome(kRedacted);
    line.clear_has_parts();
  } else {
    line.set_text(kRedacted);
    line.clear_standing();
    line.clear_todo_list();
    line.clear_read_files();
    line.clear_changed_files();
  }
  line.clear_fields();
}

}  // namespace

std::vector<std::string> SentencesToCompare(const storage::Checkpoint& checkpoint, Entries window, int slot,
                                            const TokenCounter& counter) {
  // Quoting the window is spared where its user messages are too small to matter.
  int most = 0;
  for (const Line& line : checkpoint.digest().record().lines()) most += IsPerson(line) ? counter.Count(line.text()) : 0;
  for (const storage::LogEntry* entry : window) most += IsFromPerson(entry->message()) ? entry->tokens() : 0;
  if (most < Share(slot, kComparedFrom)) return {};
  LineList lines = AllLines(checkpoint, window, {}, counter);
  std::erase_if(lines, [](const Line& line) { return !IsPerson(line) || line.pasted(); });
  int tokens = 0;
  for (const Line& line : lines) tokens += counter.Count(line.text());
  if (tokens < Share(slot, kComparedFrom)) return {};
  std::ranges::stable_sort(lines, std::greater(), &Line::worth);
  std::vector<std::string> sentences;
  size_t fresh = 0;
  size_t again = 0;
  for (const Line& line : lines) {
    if (Said(line).size() < kShortestCompared) continue;
    if (line.compared() ? ++again <= kMostAgain : ++fresh <= kMostNew) sentences.emplace_back(Said(line));
  }
  return sentences;
}

Recorder::Recorder(const storage::Checkpoint& checkpoint, Entries window, const Meanings& meanings,
                   const DeclaredTools& declared, TokenCounter counter)
    : counter_(counter),
      lines_(AllLines(checkpoint, window, declared, counter)),
      task_(checkpoint.digest().record().task()) {
  NoteUses(window, lines_);
  const size_t first_new = LowerBound(lines_, (checkpoint.window().folded_through() + 1) * kPositions);
  const Subjects subjects(lines_);
  WeighMeanings(meanings, lines_);
  Link(first_new, subjects, meanings, counter, lines_);
  for (Line& line : lines_) line.set_compared(line.compared() || (IsPerson(line) && meanings.contains(Said(line))));
  sizes_.reserve(lines_.size());
  for (const Line& line : lines_) sizes_.push_back(SizeOf(line, counter));
  worths_ = Rank(lines_, subjects, sizes_);
  const auto task = std::ranges::find_if(lines_, [](const Line& line) {
    return IsPerson(line) && !IsFiller(Said(line)) && !HasCue(Said(line), Cue::kSlashCommand);
  });
  if (task_ == 0 && task != lines_.end()) task_ = task->sequence();
}

bool Recorder::QuotesOutcomeOf(int64_t sequence) const {
  const size_t at = LowerBound(lines_, sequence * kPositions);
  if (at == lines_.size() || lines_[at].sequence() != sequence) return false;
  return (lines_[at].failed() && !lines_[at].long_original()) || lines_[at].has_parts() || lines_[at].todo_list() ||
         lines_[at].outcome().starts_with("{");
}

int Recorder::TypedTokens(int long_messages) const {
  int tokens = 0;
  for (const size_t i : VitalLines(lines_, sizes_, long_messages)) tokens += IsPerson(lines_[i]) ? sizes_[i] : 0;
  return tokens;
}

void Recorder::KeepWhole(int64_t sequence, int tokens, int worth, std::vector<int>& worths) const {
  size_t start = LowerBound(lines_, sequence * kPositions);
  size_t end = std::min(LowerBound(lines_, (sequence + 1) * kPositions), worths.size());
  int size = 0;
  for (size_t i = start; i < end; ++i) size += sizes_[i];
  // One that cannot be whole leaves room for other lines.
  if (size > tokens) tokens /= 2;
  for (int turn = 0; start < end; ++turn) {
    const size_t at = turn % 3 == 2 ? --end : start++;
    tokens -= sizes_[at];
    if (tokens < 0) return;
    worths[at] = std::max(worths[at], worth + worths_[at]);
  }
}

std::vector<int> Recorder::Priorities(size_t count, const RecordRoom& record_room, const v1::HistoryOptions& options,
                                      const storage::Checkpoint& checkpoint) const {
  std::vector<int> worths(worths_.begin(), worths_.begin() + static_cast<std::ptrdiff_t>(count));
  const int64_t pinned = checkpoint.window().pinned();
  const int room = record_room.tokens;
  int typed = 0;
  for (size_t i = 0; i < count; ++i) {
    if (!IsRetained(lines_[i], options, checkpoint.digest())) worths[i] = kLeftOut;
    const bool counts = IsPerson(lines_[i]) && worths[i] >= worth::kLeast && lines_[i].sequence() != pinned;
    typed += counts ? sizes_[i] + 2 : 0;
  }
  const int lead = typed <= Share(room, kPeopleShare) ? kWhilePeopleFit : (typed <= room ? kWhileTheyCompete : 0);
  for (size_t i = 0; i < count; ++i) {
    const Line& line = lines_[i];
    const bool own = IsPerson(line) || line.kind() == storage::LINE_KIND_INSTRUCTION;
    if (own && worths[i] >= (line.pasted() ? 0 : worth::kLeast)) worths[i] += lead;
  }
  const std::vector<size_t> vital = VitalLines(lines_, sizes_, record_room.long_messages);
  for (size_t i = 0; !vital.empty() && i < count; ++i) worths[i] += lines_[i].closing() ? kReportOnWork : 0;
  for (const size_t i : vital) {
    if (i < count && worths[i] > kLeftOut) worths[i] = std::max(worths[i], worth::kVital + std::max(worths_[i], 0));
  }
  // The first raw message may answer the last folded one.
  for (size_t i = count; i < lines_.size() && lines_[i].sequence() == lines_[count].sequence(); ++i) {
    for (const int64_t id : lines_[i].needs()) {
      if (const size_t at = LowerBound(lines_, id); at < count) worths[at] = kWhilePeopleFit;
    }
  }
  // If no reply stays raw, the newest says where things stand, and may have asked something.
  const auto reply = std::find_if(lines_.rbegin(), lines_.rend(), [](const Line& line) {
    return line.closing() || (IsAssistant(line) && HasCue(Said(line), Cue::kQuestion));
  });
  for (size_t i = 0; reply != lines_.rend() && i < count; ++i) {
    const Line& line = lines_[i];
    if (line.sequence() != reply->sequence() || worths[i] <= 0) continue;
    if (line.closing() || line.worth() >= worth::kEssential || HasCue(Said(line), Cue::kQuestion))
      worths[i] += worth::kEssential;
  }
  const auto newest = std::find_if(lines_.rbegin(), lines_.rend(), [&](const Line& line) {
    const bool raw = line.sequence() > checkpoint.window().folded_through() || line.sequence() == pinned;
    return IsPerson(line) && (raw || line.worth() >= worth::kLeast);
  });
  if (newest != lines_.rend()) KeepWhole(newest->sequence(), Share(room, kNewestShare), kNewestWords, worths);
  KeepWhole(task_, Share(room, kTaskShare), kTask, worths);
  KeepWhole(pinned, Selection::kUnlimited, kNewestWords, worths);
  return worths;
}

int Recorder::Write(const RecordRoom& room, const v1::HistoryOptions& options, storage::Checkpoint& checkpoint) const {
  const storage::Window& window = checkpoint.window();
  storage::Digest& digest = *checkpoint.mutable_digest();
  storage::Record& record = *digest.mutable_record();
  const int64_t end = (window.folded_through() + 1) * kPositions;
  const size_t count = LowerBound(lines_, end);
  std::vector<int> worths = Priorities(count, room, options, checkpoint);
  for (size_t i = 0; i < count; ++i)
    worths[i] += lines_[i].changes() || lines_[i].failed() || lines_[i].standing() ? room.outcome_lead : 0;
  for (size_t i = 0; i < count; ++i) {
    // A standing message is sent itself, though its results may be masked.
    if (!IsCall(lines_[i]) && !IsResult(lines_[i]) &&
        std::ranges::binary_search(window.standing(), lines_[i].sequence()))
      worths[i] = kLeftOut;
  }
  std::vector<int> sizes = sizes_;
  for (size_t i = 0; i < count; ++i) sizes[i] = lines_[i].sequence() == window.pinned() ? 0 : sizes[i];
  record.set_task(task_ <= window.folded_through() ? task_ : 0);

  const auto caps = [](bool is_set, int tokens) { return is_set ? tokens : Selection::kUnlimited; };
  const int most_results = room.with_results ? caps(options.has_entities_tokens(), options.entities_tokens()) : 0;
  const int most_ordinary = caps(options.has_summaries_tokens(), options.summaries_tokens());

  int reserved = 0;
  for (size_t i = 0; i < count; ++i) {
    const bool first_rank = worths[i] >= kWhilePeopleFit || (lines_[i].standing() && worths[i] > 0);
    reserved += first_rank ? sizes[i] + kFrameTokens : 0;
  }

  // The estimate of the lines' tokens is close, but the count of the block decides.
  int left = room.tokens - kFrameTokens;
  for (int attempt = 0;; ++attempt) {
    const int written = FitSummaries(left - std::min(reserved, Share(left, kReservedShare)), counter_, digest);
    Selection selection(absl::MakeConstSpan(lines_).first(count), window.folded_through(), worths, sizes);
    selection.Fill({left - written, room.least_worth, most_ordinary - written, most_results});
    const std::vector<bool> shown = selection.Chosen();
    Store(shown, shown, end, record);
    const int estimate = written + selection.tokens();
    const int tokens = counter_.Count(DigestBlock(digest, window));
    if (tokens > std::max(room.tokens, 0)) {
      left = std::min(left, estimate) - (tokens - room.tokens);
    } else if (const int more = estimate + room.tokens - tokens; attempt == 0 && tokens > 0 && more > left) {
      left = more;
    } else {
      if (room.slot == 0) return tokens;
      selection.Fill(
          {.tokens = selection.tokens() + std::max(room.slot, kLeastStored), .least_worth = worth::kRemark + 1});
      std::vector<bool> kept = selection.Chosen();
      if (count > 0) kept.back() = true;  // The next fold reads what follows in its light.
      Store(kept, shown, end, record);
      return tokens;
    }
  }
}

void Recorder::Store(const std::vector<bool>& kept, const std::vector<bool>& shown, int64_t first_raw,
                     storage::Record& record) const {
  record.clear_lines();
  for (size_t i = 0; i < kept.size(); ++i) {
    if (!kept[i]) continue;
    Line& line = *record.add_lines() = lines_[i];
    line.set_hidden(!shown[i]);
    // The lines of raw messages are made and linked again by the fold that takes them.
    EraseIf(*line.mutable_needs(), [&](int64_t id) { return id >= first_raw; });
    EraseIf(*line.mutable_next(), [&](int64_t id) { return id >= first_raw; });
  }
}

void EraseNotes(absl::FunctionRef<bool(const storage::Note&)> goes, storage::Digest& digest) {
  // Release 1 kept some notes apart from the summaries.
  EraseIf(*digest.mutable_constraints(), goes);
  EraseIf(*digest.mutable_entities(), goes);
  for (storage::Summary& summary : *digest.mutable_summaries()) EraseIf(*summary.mutable_notes(), goes);
}

void ForgetMessage(int64_t sequence, storage::Digest& digest) {
  const auto from_it = [&](const storage::Note& note) {
    return sequence == note.sequence() ||
           (note.first_sequence() > 0 && sequence >= note.first_sequence() && sequence < note.sequence());
  };
  EraseNotes(from_it, digest);
  if (digest.has_plan()) {
    for (storage::Step& step : *digest.mutable_plan()->mutable_steps()) {
      if (from_it(step.conclusion())) step.clear_conclusion();
    }
  }
  EraseIf(*digest.mutable_excerpts(), [&](const storage::Excerpt& excerpt) {
    return excerpt.sequence() == sequence || excerpt.call_sequence() == sequence;
  });
  if (!digest.has_record()) return;
  storage::Record& record = *digest.mutable_record();
  const auto was_told = [&](const storage::Summary& summary) {
    return summary.writer() == storage::WRITER_MODEL && Spans(summary, sequence);
  };
  // The lines that such a summary stood for must come back from the log.
  if (EraseIf(*digest.mutable_summaries(), was_told)) record.set_incomplete(true);
  // The message's lines stay as marks, so that nothing which it amended stands as the last word.
  EraseIf(*record.mutable_lines(), [&](const Line& line) { return IsResult(line) && line.sequence() == sequence; });
  for (Line& line : *record.mutable_lines()) {
    if (line.sequence() == sequence || line.call_sequence() == sequence) ForgetLine(sequence, line);
  }
}

}  // namespace contextd
