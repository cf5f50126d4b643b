#include "service/engine/choose/page.h"

#include "memory/long_term/ranking.h"
#include "retrieval/gate.h"
#include "service/engine/choose/shown.h"

namespace contextd {
namespace {

// With less room, a page that is too large gives way to each turn's own search.
constexpr int kLeastSelection = 1500;
// Rough sizes may be this much too high.
constexpr double kRoughly = 1.3;
// A selection has the best matches already, so few tokens of episodes go with it.
constexpr int kBesideSelection = 600;
constexpr size_t kFromTeammate = 6;

}  // namespace

absl::StatusOr<PageChooser> PageChooser::Create(CallContext& call, Store& store, LongTerm& long_term,
                                                const Draft& draft, const MemoryQuery& query) {
  PageChooser page(call, long_term, draft);
  const Session& session = draft.session();
  Part& own = page.parts_.emplace_back(Part{{session.key, session.record.memory_namespace()}, query});
  // What was said in the session itself is its record's to keep.
  own.query.accepts = [&session, accepts = query.accepts](const storage::Memory& memory) {
    return !session.Has(memory.source(), memory.sequence()) && accepts(memory);
  };
  const auto on_show = std::make_shared<absl::flat_hash_set<int64_t>>(IdsOnShow(session));
  own.query.shown = [on_show](const storage::Memory& memory) { return on_show->contains(memory.id()); };
  if (session.record.shared()) {
    ASSIGN_OR_RETURN(const std::vector<Membership> members, store.Fetch(call, [&](Transaction& txn) {
      return ReadOtherMembers(txn, session.key, session.record.scope());
    }));
    for (const Membership& member : members) {
      MemoryQuery theirs{
          .question = query.question, .period = query.period, .period_first = query.period_first, .now = query.now};
      theirs.accepts = [member, on_show, &session](const storage::Memory& memory) {
        const bool unwanted =
            memory.kind() == storage::MEMORY_KIND_OUTCOME && session.frame().setting().drops_outcomes();
        return member.Shares(memory) && !unwanted && !on_show->contains(member.SharedId(memory.id()));
      };
      theirs.shown = [member, on_show](const storage::Memory& memory) {
        return on_show->contains(member.SharedId(memory.id()));
      };
      page.parts_.push_back({{{session.key.tenant, member.user}, session.record.memory_namespace()}, theirs, member});
    }
  }
  for (const storage::Injection& injection : session.frame().injections()) {
    if (injection.kind() != storage::INJECTION_KIND_PAGE) continue;
    page.in_place_ = true;
    page.whole_ &= injection.chosen_from() == 0;
  }
  const int room = RoomForPage(draft);
  std::vector<Recalled> lines;
  for (const Part& part : page.parts_) {
    if (page.in_place_ && !page.whole_) break;
    ASSIGN_OR_RETURN(PageLines newest,
                     long_term.NewestOfPage(call, part.scope, part.query, static_cast<int>(room * kRoughly)));
    page.whole_ &= newest.whole;
    page.total_ += static_cast<int>(part.member ? newest.lines.size() : newest.total);
    Append(part, std::move(newest.lines), lines);
  }
  if (!page.whole_ || lines.empty()) return page;
  page.unseen_ = page.Fit(lines, std::numeric_limits<int>::max() / 2, 0);
  const int most = draft.input.agent.settings().retrieval().max_memories();
  page.whole_ = (most == 0 || std::ssize(lines) <= std::min<int64_t>(most, std::ssize(page.unseen_))) &&
                MessageFits(MemoryBlock(page.unseen_, HeadingFor(session)), room, draft.input.model);
  return page;
}

void PageChooser::Append(const Part& part, std::vector<Recalled> lines, std::vector<Recalled>& all) {
  const auto share = [&](MemoryPtr& memory) {
    memory = std::make_shared<storage::Memory>(part.member->Shared(*memory));
  };
  for (Recalled& line : lines) {
    if (part.member) {
      share(line.memory);
      std::ranges::for_each(line.companions, share);
      line.id = line.memory->id();
    }
    all.push_back(std::move(line));
  }
}

std::vector<MemoryPtr> PageChooser::Fit(const std::vector<Recalled>& lines, int room, int chosen_from) const {
  MemoryHeading heading = HeadingFor(draft_.session());
  heading.chosen_from = chosen_from;
  return FitMemories(lines, draft_.input.agent.settings().retrieval(), room, heading, draft_.input.model);
}

absl::Status PageChooser::Place(std::optional<Vector>& vector, Recall& recall) const {
  const int room = RoomForPage(draft_);
  recall.page_lines = whole_ ? 0 : total_;
  if (whole_) {
    recall.page = unseen_;
  } else if (!in_place_ && room >= kLeastSelection && draft_.input.agent.settings().retrieval().max_memories() == 0) {
    // Each part's lines are best first, so they take turns.
    std::vector<Recalled> lines;
    for (const Part& part : parts_) {
      MemoryQuery query = part.query;
      query.vector = vector;
      ASSIGN_OR_RETURN(std::vector<Recalled> chosen,
                       long_term_.SelectFromPage(call_, part.scope, query, room / static_cast<int>(parts_.size())));
      vector = query.vector;
      for (size_t i = 0; i < chosen.size(); ++i) chosen[i].score = static_cast<float>(i);
      Append(part, std::move(chosen), lines);
    }
    std::ranges::stable_sort(lines, {}, &Recalled::score);
    recall.page = Fit(lines, room, total_);
    if (recall.gate == v1::GATE_DECISION_OPEN_EVIDENCE)
      recall.most_tokens = std::min(recall.most_tokens, kBesideSelection);
  }
  absl::flat_hash_set<std::string> placed;
  for (const MemoryPtr& memory : recall.page) placed.insert(RepeatKey(*memory));
  const auto is_placed = [&](const MemoryPtr& memory) { return placed.contains(RepeatKey(*memory)); };
  std::erase_if(recall.memories, [&](const Recalled& found) { return is_placed(found.memory); });
  for (Recalled& found : recall.memories) std::erase_if(found.companions, is_placed);
  return absl::OkStatus();
}

absl::Status PageChooser::SearchTeam(std::optional<Vector>& vector, std::vector<Recalled>& found) const {
  for (const Part& part : parts_) {
    if (!part.member) continue;
    MemoryQuery query = part.query;
    query.vector = vector;
    query.narrow = [](std::vector<Recalled>& ranked) {
      std::erase_if(ranked, [](const Recalled& each) { return !IsOnTopic(each) && !each.in_period; });
      KeepBest(ranked, kFromTeammate);
    };
    ASSIGN_OR_RETURN(std::vector<Recalled> theirs, long_term_.Search(call_, part.scope, query));
    vector = query.vector;
    std::vector<Recalled> shared;
    Append(part, std::move(theirs), shared);
    found.insert(found.begin(), shared.begin(), shared.end());
  }
  return absl::OkStatus();
}

}  // namespace contextd
