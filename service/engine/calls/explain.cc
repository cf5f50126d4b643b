#include "service/engine/calls/explain.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "base/enum_word.h"
#include "base/fingerprint.h"
#include "memory/session/message.h"
#include "memory/store/tables/memories.h"
#include "memory/store/tables/sessions.h"
#include "memory/summary/quote/quote.h"
#include "memory/summary/score.h"
#include "memory/summary/written.h"
#include "retrieval/text/blocks.h"
#include "service/audit/absence.h"
#include "service/audit/phrase.h"
#include "service/engine/calls/explain_agent.h"

namespace contextd {
namespace {

constexpr size_t kMostSources = 20;
constexpr int64_t kPage = 256;

v1::Presence PresenceIn(const storage::Piece& piece, const Json& value, absl::string_view text) {
  if (piece.member() == storage::MEMBER_TOOLS) return v1::PRESENCE_TOOLS;
  const std::string& role = value["role"].text;
  if (piece.member() == storage::MEMBER_SYSTEM || role == "system" || role == "developer" || role == "ROLE_SYSTEM")
    return v1::PRESENCE_INSTRUCTIONS;
  const std::optional<Label> label = LabelOf(text);
  if (!label || label == Label::kLateResult || label == Label::kInstruction) return v1::PRESENCE_RAW;
  if (label == Label::kSummary || label == Label::kExcerpts) return v1::PRESENCE_RECORD;
  if (label == Label::kMemory) return v1::PRESENCE_RECALLED;
  return label == Label::kDocuments ? v1::PRESENCE_DOCUMENTS : v1::PRESENCE_INSTRUCTIONS;
}

// Some formats hold a call's arguments or its result as JSON, where the log has one text.
void ForEachEmbedded(const Json& json, TextVisitor visit) {
  if (json.is_object() && (json.key == "input" || json.key == "args" || json.key == "response"))
    return visit(json.Dump());
  for (const Json& item : json.items) ForEachEmbedded(item, visit);
}

// Whether a folded message was sent all the same.
bool WasRaw(int64_t sequence, const v1::GetCallResponse& report) {
  return sequence == report.pinned_sequence() || std::ranges::binary_search(report.standing_sequences(), sequence);
}

class Explainer {
 public:
  Explainer(const CallContext& call, Transaction& txn, const PastCall& past, const Agent* agent,
            absl::string_view phrase, TokenCounter counter)
      : call_(call),
        txn_(txn),
        past_(past),
        agent_(agent),
        report_(past.report),
        key_(past.session.key),
        phrase_(phrase),
        counter_(counter) {}

  absl::StatusOr<v1::ExplainPhraseResponse> Run() && {
    reply_.set_call(report_.call().call());
    SearchRequest();
    ASSIGN_OR_RETURN(checkpoint_, ReadCheckpoint(txn_, key_, report_.call().last_sequence()));
    RETURN_IF_ERROR(SearchLog());
    RETURN_IF_ERROR(SearchMemories());
    for (const auto& [presence, excerpt] : seen_) {
      v1::Sighting& sighting = *reply_.add_sightings();
      sighting.set_presence(presence);
      sighting.set_excerpt(excerpt);
    }
    RETURN_IF_ERROR(ExplainInAgent(call_, txn_, report_, agent_, phrase_, reply_));
    return std::move(reply_);
  }

 private:
  void SearchRequest() {
    for (size_t at = 0; at < past_.pieces.size(); ++at) {
      const storage::Piece& piece = *past_.pieces[at].piece;
      if (piece.member() == storage::MEMBER_UNSPECIFIED) continue;
      const Json value = Json::Parse(past_.values[at]).value_or(Json{});
      const auto search = [&](absl::string_view text) {
        const std::optional<std::string> excerpt = phrase_.Find(text);
        if (!excerpt) return;
        const uint64_t fingerprint = Fingerprint(Escaped(text));
        bool is_message = false;
        for (const auto* sources : {&piece.holes(), &piece.origins()}) {
          for (const storage::TextSource& source : *sources) {
            if (!source.has_sequence() || source.fingerprint() != fingerprint) continue;
            is_message = true;
            shown_raw_.insert(source.sequence());
          }
        }
        seen_.try_emplace(is_message ? v1::PRESENCE_RAW : PresenceIn(piece, value, text), *excerpt);
      };
      ForEachValue(value, [&](absl::string_view text) {
        for (size_t block = 0; (block = LeadingBlock(text)) > 0; text.remove_prefix(block + 2))
          search(text.substr(0, block));
        search(text);
      });
      ForEachEmbedded(value, search);
    }
  }

  // Of many, the first and the newest that the call could have shown are told.
  absl::Status SearchLog() {
    std::vector<std::pair<storage::LogEntry, std::string>> found;
    const auto read = [&](storage::LogEntry entry) {
      std::optional<std::string> excerpt = phrase_.Find(entry.message());
      if (!excerpt) return;
      if (found.size() == kMostSources) {
        reply_.set_more_sources(reply_.more_sources() + 1);
        if (entry.message().sequence() > report_.call().last_sequence()) return;
        found.erase(found.begin() + (kMostSources / 2));
      }
      found.emplace_back(std::move(entry), *std::move(excerpt));
    };
    for (int64_t first = 1; first <= past_.session.record.last_sequence(); first += kPage) {
      RETURN_IF_ERROR(call_.Check());
      RETURN_IF_ERROR(ReadEntries(txn_, key_, first, first + kPage - 1, read));
    }
    for (const auto& [entry, excerpt] : found) {
      v1::Source& source = *reply_.add_sources();
      source.set_session_id(key_.session);
      source.set_sequence(entry.message().sequence());
      source.set_speaker(entry.has_call() ? entry.call().name()
                                          : EnumWord(v1::Role_Name(entry.message().role()), "ROLE_"));
      source.set_excerpt(excerpt);
      RETURN_IF_ERROR(Judge(entry, source));
    }
    return absl::OkStatus();
  }

  absl::Status Judge(const storage::LogEntry& entry, v1::Source& source) {
    const int64_t sequence = source.sequence();
    const v1::Call& info = report_.call();
    const storage::Setting& setting = past_.session.record.frame().setting();
    const bool assembled = info.sent() == v1::SENT_ASSEMBLED || info.sent() == v1::SENT_CACHED_ANSWER;
    const bool folded = assembled && sequence <= info.folded_through() && !WasRaw(sequence, report_);
    const auto omission = std::ranges::find_if(report_.omissions(), [&](const v1::Omission& each) {
      return assembled && each.first_sequence() == sequence && each.reason() != v1::OMISSION_REASON_FOLDED &&
             each.reason() != v1::OMISSION_REASON_REASONING_DROPPED;
    });
    const bool changed = omission != report_.omissions().end();
    const auto is_it = [&](const v1::Recollection& each) {
      return each.session_id() == key_.session && each.sequence() == sequence;
    };
    const auto reasons = [&](const v1::Part& part) { return phrase_.Find(part.reasoning()).has_value(); };
    const bool in_reasoning =
        std::ranges::any_of(entry.message().parts(), reasons) && !phrase_.Find(TextOf(entry.message()));
    const bool sent_whole = assembled && !changed && !in_reasoning && !report_.redacted();
    if (sequence > info.last_sequence()) {
      Leave(SaidLater(), source);
    } else if (!folded &&
               (sent_whole || shown_raw_.contains(sequence) || (!changed && seen_.contains(v1::PRESENCE_RAW)))) {
      source.set_presence(v1::PRESENCE_RAW);
      if (seen_.empty()) seen_.try_emplace(v1::PRESENCE_RAW, source.excerpt());
    } else if (folded && seen_.contains(v1::PRESENCE_RECORD) && IsInRecord(sequence)) {
      source.set_presence(v1::PRESENCE_RECORD);
    } else if (seen_.contains(v1::PRESENCE_RECALLED) && std::ranges::any_of(report_.recalled(), is_it)) {
      source.set_presence(v1::PRESENCE_RECALLED);
    } else if (folded) {
      ASSIGN_OR_RETURN(const int64_t fold, FoldOf(sequence));
      Absence absence = ByOptions(entry, phrase_, setting, counter_);
      absence.Add(FoldedAway(entry, {.call = fold, .had_line = Quotes(sequence, /*hidden=*/true)}, setting, report_));
      Leave(absence, source);
      AddScore(entry, source);
    } else {
      Leave(changed ? Changed(*omission, ByOptions(entry, phrase_, setting, counter_), setting, report_)
                    : NotSent(report_),
            source);
    }
    return absl::OkStatus();
  }

  // Of the line that holds the phrase. One that scored too little to be stored is quoted again.
  void AddScore(const storage::LogEntry& entry, v1::Source& source) const {
    LineList lines;
    for (const storage::Line& line : checkpoint_.digest().record().lines()) {
      if (line.hidden() && (line.sequence() == source.sequence() || line.call_sequence() == source.sequence()))
        lines.push_back(line);
    }
    const storage::LogEntry* const alone = &entry;
    std::ranges::move(Quote({&alone, 1}, nullptr, past_.session.record.frame().setting().declared_tools(), counter_),
                      std::back_inserter(lines));
    const auto line = std::ranges::find_if(lines, [&](const Line& each) {
      return phrase_.Find(absl::StrCat(each.text(), " ", each.outcome())).has_value();
    });
    if (line == lines.end()) return;
    for (v1::ScoreTerm& term : TermsOf(*line)) *source.add_score() = std::move(term);
  }

  // Whether the record's lines of that message, shown or hidden, hold the phrase.
  bool Quotes(int64_t sequence, bool hidden) const {
    std::string text;
    for (const storage::Line& line : checkpoint_.digest().record().lines()) {
      if ((line.sequence() == sequence || line.call_sequence() == sequence) && (hidden || !line.hidden()))
        absl::StrAppend(&text, line.text(), line.outcome().empty() ? "" : " ", line.outcome());
    }
    return phrase_.Find(text).has_value();
  }

  bool IsInRecord(int64_t sequence) const {
    const auto tells_it = [&](const storage::Summary& summary) {
      return Spans(summary, sequence) && std::ranges::any_of(summary.notes(), [&](const storage::Note& note) {
               return !note.hidden() && phrase_.Find(note.text());
             });
    };
    // A later fold at the same message has replaced the call's own checkpoint.
    if (checkpoint_.window().folded_through() != report_.call().folded_through())
      return std::ranges::count(report_.quoted_sequences(), sequence) > 0;
    return Quotes(sequence, /*hidden=*/false) || std::ranges::count(report_.excerpted_sequences(), sequence) > 0 ||
           std::ranges::any_of(checkpoint_.digest().summaries(), tells_it);
  }

  // The first call that did not show the message raw, or 0 if the one before that has expired.
  absl::StatusOr<int64_t> FoldOf(int64_t sequence) {
    int64_t shown = 0;
    bool is_known = false;
    int64_t gone = report_.call().call();
    while (gone - shown > 1) {
      const int64_t middle = std::midpoint(shown, gone);
      ASSIGN_OR_RETURN(const auto kept, ReadKeptCall(txn_, key_, middle));
      v1::GetCallResponse report;
      if (kept && report.ParseFromString(kept->report) && kept->info.folded_through() >= sequence &&
          !WasRaw(sequence, report)) {
        gone = middle;
      } else {
        shown = middle;
        is_known = kept != nullptr;
      }
    }
    return is_known || gone == 1 ? gone : 0;
  }

  absl::Status SearchMemories() {
    size_t told = 0;
    for (int64_t after = 0;;) {
      RETURN_IF_ERROR(call_.Check());
      ASSIGN_OR_RETURN(const std::vector<storage::Memory> memories, ReadMemoriesAfter(txn_, key_, after, kPage));
      if (memories.empty()) return absl::OkStatus();
      after = memories.back().id();
      for (const storage::Memory& memory : memories) {
        const std::optional<std::string> excerpt =
            memory.source() == key_.session ? std::nullopt : phrase_.Find(memory.text());
        if (!excerpt) continue;
        const bool recalled = std::ranges::count(report_.recalled(), memory.name(), &v1::Recollection::memory_id) > 0;
        if (!recalled && ++told > kMostSources) {
          reply_.set_more_sources(reply_.more_sources() + 1);
          continue;
        }
        v1::Source& source = *reply_.add_sources();
        source.set_session_id(memory.source());
        source.set_sequence(memory.sequence());
        source.set_memory_id(memory.name());
        source.set_speaker(memory.speaker());
        source.set_excerpt(*excerpt);
        source.set_presence(v1::PRESENCE_RECALLED);
        if (!recalled || !seen_.contains(v1::PRESENCE_RECALLED))
          Leave(NotRecalled(memory, past_.session.record, report_), source);
      }
    }
  }

  const CallContext& call_;
  Transaction& txn_;
  const PastCall& past_;
  const Agent* const agent_;
  const v1::GetCallResponse& report_;
  const SessionKey& key_;
  const Phrase phrase_;
  const TokenCounter counter_;
  storage::Checkpoint checkpoint_;
  // The first match in each part of the request.
  std::map<v1::Presence, std::string> seen_;
  // The messages whose pieces hold it.
  std::set<int64_t> shown_raw_;
  v1::ExplainPhraseResponse reply_;
};

}  // namespace

absl::StatusOr<v1::ExplainPhraseResponse> ExplainPhrase(const CallContext& call, Transaction& txn, const PastCall& past,
                                                        const Agent* agent, absl::string_view phrase,
                                                        TokenCounter counter) {
  return Explainer(call, txn, past, agent, phrase, counter).Run();
}

}  // namespace contextd
