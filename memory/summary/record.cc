#include "memory/summary/record.h"

#include "base/erase_if.h"
#include "memory/summary/retention.h"
#include "memory/summary/select.h"
#include "memory/summary/signs.h"
#include "memory/summary/transcript.h"
#include "memory/summary/vital.h"
#include "memory/summary/written.h"
#include "retrieval/text/cues.h"

namespace contextd {
namespace {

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

int Share(int tokens, double share) { return static_cast<int>(tokens * share); }

// The record's lines, then those of the window. A pinned message is in both.
LineList AllLines(const storage::Checkpoint& checkpoint, Entries window, const DeclaredTools& declared,
                  const TokenCounter& counter) {
  const auto& kept = checkpoint.digest().record().lines();
  LineList lines(kept.begin(), kept.end());
  for (Line& line : Quote(window, kept.empty() ? nullptr : &*kept.rbegin(), declared, counter)) {
    if (line.sequence() > checkpoint.window().folded_through()) lines.push_back(std::move(line));
  }
  NoteUses(window, lines);
  DropRepeatedNotices(lines);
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

Recorder::Recorder(const storage::Checkpoint& checkpoint, Entries window, const DeclaredTools& declared,
                   TokenCounter counter, const Meanings& meanings)
    : counter_(counter),
      lines_(AllLines(checkpoint, window, declared, counter)),
      subjects_(lines_),
      task_(checkpoint.digest().record().task()) {
  Link(LowerBound(lines_, (checkpoint.window().folded_through() + 1) * kPositions), subjects_, meanings, counter,
       lines_);
  sizes_.reserve(lines_.size());
  for (const Line& line : lines_) sizes_.push_back(SizeOf(line, counter));
  scores_ = ScoreLines(lines_, subjects_, sizes_);
  for (size_t i = 0; task_ == 0 && i < lines_.size(); ++i) {
    const Line& line = lines_[i];
    if (IsPerson(line) && !subjects_.reading(i).Is(Sense::kSmallTalk) && !HasCue(Said(line), Cue::kSlashCommand))
      task_ = line.sequence();
  }
}

bool Recorder::QuotesOutcomeOf(int64_t sequence) const {
  const size_t at = LowerBound(lines_, sequence * kPositions);
  if (at == lines_.size() || lines_[at].sequence() != sequence) return false;
  const bool has_text = at + 1 < lines_.size() && lines_[at + 1].sequence() == sequence;
  return has_text || lines_[at].kind() == storage::LINE_KIND_GIVEN || lines_[at].kind() == storage::LINE_KIND_REPORT ||
         (lines_[at].failed() && !lines_[at].long_original()) || lines_[at].has_parts() || lines_[at].todo_list() ||
         lines_[at].outcome().starts_with("{");
}

Recorder::Wholes Recorder::FindSaid(const Allowances& allowances, absl::Span<const int> sizes) const {
  if (!allowances.all_given && std::ranges::none_of(lines_, WorksOnFiles)) return {};
  Wholes said{GivenLines(lines_, sizes, allowances.all_given ? Selection::kUnlimited : allowances.long_texts)};
  said.concluded = ConcludedLines(lines_, sizes, std::min(allowances.concluded, allowances.most - said.given.tokens));
  return said;
}

int Recorder::WholeTokens(const Allowances& allowances, absl::Span<const int64_t> standing) const {
  std::vector<int> sizes = sizes_;
  for (size_t i = 0; i < sizes.size(); ++i)
    sizes[i] = std::ranges::binary_search(standing, lines_[i].sequence()) ? 0 : sizes[i];
  const Wholes said = FindSaid(allowances, sizes);
  return said.given.tokens + said.concluded.tokens;
}

void Recorder::KeepWhole(int64_t sequence, int tokens, Lead lead, std::vector<Score>& scores) const {
  size_t start = LowerBound(lines_, sequence * kPositions);
  size_t end = std::min(LowerBound(lines_, (sequence + 1) * kPositions), scores.size());
  int size = 0;
  for (size_t i = start; i < end; ++i) size += sizes_[i];
  // One that cannot be whole leaves room for other lines.
  if (size > tokens) tokens /= 2;
  for (int turn = 0; start < end; ++turn) {
    const size_t at = turn % 3 == 2 ? --end : start++;
    tokens -= sizes_[at];
    if (tokens < 0) return;
    AddLead(lead, scores_[at].total(), scores[at]);
  }
}

void Recorder::LeadNewest(const storage::Window& window, int room, std::vector<Score>& scores) const {
  const size_t count = scores.size();
  const auto own_score = [&](size_t i) { return OwnScore(lines_[i], subjects_.reading(i)).total(); };
  const auto newest = [&](const auto& is_it) {
    for (size_t i = lines_.size(); i-- > 0;) {
      if (is_it(i)) return lines_[i].sequence();
    }
    return int64_t{0};
  };
  // The first raw message may answer the last folded one.
  for (size_t i = count; i < lines_.size() && lines_[i].sequence() == lines_[count].sequence(); ++i) {
    for (const int64_t id : lines_[i].needs()) {
      if (const size_t at = LowerBound(lines_, id); at < count) AddLead(Lead::kAnswered, 0, scores[at]);
    }
  }
  // If no reply stays raw, the newest says where things stand, and may have asked something.
  const auto leads = [&](size_t i) {
    return lines_[i].closing() || (IsAssistant(lines_[i]) && subjects_.reading(i).Is(Sense::kQuestion));
  };
  const int64_t reply = newest(leads);
  for (size_t i = LowerBound(lines_, reply * kPositions); i < count && lines_[i].sequence() == reply; ++i) {
    if (scores[i].total() > 0 && (leads(i) || own_score(i) >= bar::kEssential))
      AddLead(Lead::kNewestReply, 0, scores[i]);
  }
  const int64_t request = newest([&](size_t i) {
    const int64_t sequence = lines_[i].sequence();
    return IsPerson(lines_[i]) &&
           (sequence > window.folded_through() || sequence == window.pinned() || own_score(i) >= bar::kLeast);
  });
  KeepWhole(request, Share(room, kNewestShare), Lead::kNewestRequest, scores);
  KeepWhole(window.pinned(), Selection::kUnlimited, Lead::kNewestRequest, scores);
}

void Recorder::LeadTyped(int64_t pinned, int room, std::vector<Score>& scores) const {
  std::vector<size_t> leading;
  int typed = 0;
  for (size_t i = 0; i < scores.size(); ++i) {
    const Line& line = lines_[i];
    const Reading& reading = subjects_.reading(i);
    // A mere question is of no use without its answer.
    const bool only_asks = (reading.Is(Sense::kQuestion) || line.form() == storage::FORM_ASIDE) &&
                           OwnScore(line, reading).total() < bar::kMoreThanAsking;
    if (!IsGiven(line) || (line.pasted() ? scores[i].total() < 0 : scores[i].total() < bar::kLeast || only_asks))
      continue;
    leading.push_back(i);
    typed += line.sequence() != pinned && line.kind() != storage::LINE_KIND_INSTRUCTION ? sizes_[i] + 2 : 0;
  }
  if (typed > room) return;
  for (const size_t i : leading)
    AddLead(typed <= Share(room, kPeopleShare) ? Lead::kTypedAndFits : Lead::kTypedAndCompetes, 0, scores[i]);
}

Recorder::Scored Recorder::Scores(size_t count, const RecordRoom& room, const v1::HistoryOptions& options,
                                  const storage::Checkpoint& checkpoint) const {
  std::vector<Score> scores(scores_.begin(), scores_.begin() + static_cast<std::ptrdiff_t>(count));
  const auto add = [&](Lead lead, size_t i) { AddLead(lead, scores_[i].total(), scores[i]); };
  const storage::Window& window = checkpoint.window();
  // A standing message is sent itself, though its results may be masked. A person's keeps a line, to show its place.
  const auto is_sent = [&](const Line& line) {
    return IsSpeech(line) && !line.speaker().empty() && !(IsPerson(line) && Opens(line)) &&
           std::ranges::binary_search(window.standing(), line.sequence());
  };
  // 0 for a line that is not folded, or not retained.
  std::vector<int> sizes(lines_.size());
  for (size_t i = 0; i < count; ++i) {
    const bool retained =
        IsRetained(lines_[i], subjects_.reading(i), room.whole.all_given, options, checkpoint.digest());
    sizes[i] = retained && !is_sent(lines_[i]) ? std::max(sizes_[i], 1) : 0;
    if (!retained) add(Lead::kNotRetained, i);
  }
  LeadTyped(window.pinned(), room.tokens, scores);
  std::vector<int> unpinned = sizes;
  for (size_t i = 0; i < count; ++i) unpinned[i] = lines_[i].sequence() == window.pinned() ? 0 : sizes[i];
  Wholes said = FindSaid(room.whole, unpinned);
  const std::vector<size_t> vital = VitalLines(lines_);
  for (const auto& [lead, lines] :
       {std::pair(Lead::kGiven, &std::as_const(said.given.lines)),
        std::pair(Lead::kConcluded, &std::as_const(said.concluded.lines)), std::pair(Lead::kVital, &vital)}) {
    for (const size_t i : *lines) {
      // That something still fails takes a few words, and must not give way to anything longer.
      if (sizes[i] > 0) add(lead == Lead::kVital && lines_[i].failed() ? Lead::kGiven : lead, i);
    }
  }
  const bool on_files = std::ranges::any_of(lines_, WorksOnFiles);
  for (size_t i = 0; i < count; ++i) {
    const Line& line = lines_[i];
    if (scores[i].total() >= bar::kVital) continue;
    // Where paragraphs stay whole, the rest leave no stray sentences.
    const bool in_paragraphs = IsAssistant(line) || line.kind() == storage::LINE_KIND_REPORT;
    if (room.whole.all_given && on_files && in_paragraphs) {
      add(Lead::kNotRetained, i);
    } else if (on_files && line.closing()) {
      add(Lead::kReportOnWork, i);
    }
  }
  LeadNewest(window, room.tokens, scores);
  KeepWhole(task_, Share(room.tokens, kTaskShare), Lead::kTask, scores);
  for (size_t i = 0; i < count; ++i) {
    const Line& line = lines_[i];
    if (room.for_handoff && (line.changes() || line.failed() || line.standing())) add(Lead::kOutcomeForHandoff, i);
    if (is_sent(line)) add(Lead::kNotRetained, i);
  }
  return {std::move(scores), std::move(said)};
}

int Recorder::Write(const RecordRoom& room, const v1::HistoryOptions& options, storage::Checkpoint& checkpoint) const {
  const storage::Window& window = checkpoint.window();
  storage::Digest& digest = *checkpoint.mutable_digest();
  storage::Record& record = *digest.mutable_record();
  const int64_t end = (window.folded_through() + 1) * kPositions;
  const size_t count = LowerBound(lines_, end);
  const auto [scores, said] = Scores(count, room, options, checkpoint);
  record.set_given_tokens(said.given.tokens);
  record.set_concluded_tokens(said.concluded.tokens);
  std::vector<int> totals(count);
  std::ranges::transform(scores, totals.begin(), &Score::total);
  std::vector<int> sizes = sizes_;
  for (size_t i = 0; i < count; ++i) sizes[i] = lines_[i].sequence() == window.pinned() ? 0 : sizes[i];
  record.set_task(task_ <= window.folded_through() ? task_ : 0);

  const auto caps = [](bool is_set, int tokens) { return is_set ? tokens : Selection::kUnlimited; };
  const int most_results = room.with_results ? caps(options.has_entities_tokens(), options.entities_tokens()) : 0;
  const int most_ordinary = caps(options.has_summaries_tokens(), options.summaries_tokens());

  int reserved = 0;
  for (size_t i = 0; i < count; ++i) {
    const bool first_rank = totals[i] >= bar::kVital || (lines_[i].standing() && totals[i] > 0);
    reserved += first_rank ? sizes[i] + kFrameTokens : 0;
  }

  // The estimate of the lines' tokens is close, but the count of the block decides.
  int left = room.tokens - kFrameTokens;
  for (int attempt = 0;; ++attempt) {
    const int written = FitSummaries(left - std::min(reserved, Share(left, kReservedShare)), counter_, digest);
    Selection selection(absl::MakeConstSpan(lines_).first(count), window.folded_through(), totals, sizes);
    selection.Fill({left - written, room.least_score, most_ordinary - written, most_results});
    const std::vector<bool> shown = selection.Chosen();
    Store(shown, shown, scores, end, record);
    const int estimate = written + selection.tokens();
    const int tokens = counter_.Count(DigestBlock(digest, window));
    if (tokens > std::max(room.tokens, 0)) {
      left = std::min(left, estimate) - (tokens - room.tokens);
    } else if (const int more = estimate + room.tokens - tokens; attempt == 0 && tokens > 0 && more > left) {
      left = more;
    } else {
      if (room.slot == 0) return tokens;
      const auto is_hidden = [&](size_t i) { return totals[i] > 0 && !shown[i]; };
      if (room.whole.all_given &&
          std::ranges::any_of(said.given.lines, [&](size_t i) { return i < count && is_hidden(i); }))
        record.set_lacks_given(true);
      selection.Fill({.tokens = selection.tokens() + std::max(room.slot, kLeastStored), .least_score = bar::kStored});
      std::vector<bool> kept = selection.Chosen();
      if (count > 0) kept.back() = true;  // The next fold reads what follows in its light.
      Store(kept, shown, scores, end, record);
      return tokens;
    }
  }
}

void Recorder::Store(const std::vector<bool>& kept, const std::vector<bool>& shown, const std::vector<Score>& scores,
                     int64_t first_raw, storage::Record& record) const {
  record.clear_lines();
  for (size_t i = 0; i < kept.size(); ++i) {
    if (!kept[i]) continue;
    Line& line = *record.add_lines() = lines_[i];
    line.set_hidden(!shown[i]);
    line.clear_score();
    if (!shown[i]) line.mutable_score()->Add(scores[i].points().begin(), scores[i].points().end());
    // The lines of raw messages are made and linked again by the fold that takes them.
    EraseIf(*line.mutable_needs(), [&](int64_t id) { return id >= first_raw; });
    EraseIf(*line.mutable_next(), [&](int64_t id) { return id >= first_raw; });
  }
}

void EraseNotes(absl::FunctionRef<bool(const storage::Note&)> goes, storage::Digest& digest) {
  for (storage::Summary& summary : *digest.mutable_summaries()) EraseIf(*summary.mutable_notes(), goes);
}

void ForgetMessage(int64_t sequence, storage::Digest& digest) {
  const auto from_it = [&](const storage::Note& note) { return sequence == note.sequence(); };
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
  // The text of a result may quote its call's arguments too.
  std::set<int64_t> results = {sequence};
  for (const Line& line : record.lines()) {
    if (line.call_sequence() == sequence && line.answers()) results.insert(line.sequence());
  }
  EraseIf(*record.mutable_lines(), [&](const Line& line) {
    return IsResult(line) ? line.sequence() == sequence : line.speaker().empty() && results.contains(line.sequence());
  });
  // The message's other lines stay as marks, so that nothing which it amended stands as the last word.
  for (Line& line : *record.mutable_lines()) {
    if (line.sequence() == sequence || line.call_sequence() == sequence) ForgetLine(sequence, line);
  }
}

}  // namespace contextd
