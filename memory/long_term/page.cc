#include "memory/long_term/page.h"

#include "absl/container/flat_hash_set.h"
#include "memory/long_term/memory_index.h"
#include "retrieval/meaning/reading.h"
#include "retrieval/text/sentences.h"

namespace contextd {
namespace {

constexpr int kMostLookedAt = 8000;
// A message of so many pieces is a document or a task, and only what is surely about its writer counts.
constexpr size_t kLongText = 3;
// Shares of a selection.
constexpr double kForLasting = 0.3;
constexpr double kForSubjects = 0.55;

int TokensOf(const Recalled& line) {
  int tokens = RoughTokens(*line.memory);
  for (const MemoryPtr& companion : line.companions) tokens += RoughTokens(*companion);
  return tokens;
}

bool EndsInQuestion(const storage::Memory& reply) {
  const std::vector<absl::string_view> sentences = Sentences(reply.text());
  const Reading last(sentences.empty() ? "" : sentences.back());
  return last.Is(Sense::kQuestion) && !last.Is(Sense::kSmallTalk);
}

}  // namespace

int RoughTokens(const storage::Memory& memory) {
  constexpr int kBytesPerToken = 4;
  constexpr int kSpeakerTokens = 3;
  return kSpeakerTokens + (static_cast<int>(memory.text().size()) / kBytesPerToken);
}

void PersonsPage::Add(const MemoryPtr& memory, const MemoryIndex& index) {
  if (memory->kind() == storage::MEMORY_KIND_SUMMARY) return;
  if (memory->kind() != storage::MEMORY_KIND_TURN) {
    const bool stated = !IsTurn(*memory);
    const bool travels = stated && ReadTelling(memory->text()).travels;
    Put(memory, {.worth = stated ? Worth::kLasting : Worth::kOwn, .travels = travels});
  }
  if (!IsPersons(*memory)) return;
  Telling telling = ReadTelling(memory->text());
  // A request to forget that is still here could not be tied to its subject, so the model must see it.
  if (memory->settled() && !memory->restored()) telling.worth = Worth::kLasting;
  if (telling.opens_fiction) fictions_.try_emplace({memory->source(), memory->sequence()}, memory);
  if (telling.worth != Worth::kNone) Put(memory, telling);
  const std::vector<MemoryPtr> pieces = index.PiecesOf(*memory, kLongText);
  if (pieces.size() < kLongText) return;
  const auto demote = [&](const MemoryPtr& piece) {
    if (const auto line = lines_.find(piece->id()); line != lines_.end() && !line->second.telling.sure) Erase(*piece);
  };
  std::ranges::for_each(pieces, demote);
  demote(memory);
}

void PersonsPage::Put(const MemoryPtr& memory, Telling telling) {
  lines_[memory->id()] = {memory, telling};
  order_.emplace(OrderOf(*memory), memory->id());
}

void PersonsPage::Erase(const storage::Memory& memory) {
  lines_.erase(memory.id());
  order_.erase(std::pair(OrderOf(memory), memory.id()));
}

void PersonsPage::Remove(const storage::Memory& memory) {
  Erase(memory);
  const auto fiction = fictions_.find({memory.source(), memory.sequence()});
  if (fiction != fictions_.end() && fiction->second->id() == memory.id()) fictions_.erase(fiction);
}

bool PersonsPage::Travels(int64_t id) const {
  const auto line = lines_.find(id);
  return line != lines_.end() && line->second.telling.travels;
}

MemoryPtr PersonsPage::FrameOf(const storage::Memory& memory) const {
  if (fictions_.empty() || !IsTurn(memory)) return nullptr;
  auto opening = fictions_.lower_bound({memory.source(), memory.sequence()});
  if (opening == fictions_.begin()) return nullptr;
  --opening;
  return opening->first.first == memory.source() ? opening->second : nullptr;
}

Recalled PersonsPage::LineOf(const Entry& entry, const MemoryQuery& query, const MemoryIndex& index) const {
  Recalled line{.memory = entry.memory, .on_page = true};
  line.id = entry.memory->id();
  const MemoryPtr frame = FrameOf(*entry.memory);
  const MemoryPtr before = entry.telling.answers && !frame ? index.Before(*entry.memory) : nullptr;
  const bool asked =
      before && before->sequence() + 1 == entry.memory->sequence() && !IsPersons(*before) && EndsInQuestion(*before);
  const MemoryPtr& lead = asked ? before : frame;
  if (lead && index.Admits(query, *lead)) line.companions = {lead};
  return line;
}

bool PersonsPage::Gather(const MemoryQuery& query, Worth least, int tokens, const MemoryIndex& index,
                         std::vector<Recalled>& lines) const {
  int looked_at = 0;
  absl::flat_hash_set<std::string> said;
  for (const auto& [order, id] : order_) {
    if (++looked_at > kMostLookedAt) return false;
    const Entry& entry = lines_.at(id);
    if (query.shown(*entry.memory)) said.insert(RepeatKey(*entry.memory));
    if (entry.telling.worth < least || !index.Admits(query, *entry.memory)) continue;
    if ((least > Worth::kRemark && FrameOf(*entry.memory)) || !said.insert(RepeatKey(*entry.memory)).second) continue;
    Recalled line = LineOf(entry, query, index);
    tokens -= TokensOf(line);
    if (tokens < 0) return false;
    lines.push_back(std::move(line));
  }
  return true;
}

PageLines PersonsPage::Newest(const MemoryQuery& query, int tokens, const MemoryIndex& index) const {
  PageLines page{.total = lines_.size()};
  page.whole = Gather(query, Worth::kRemark, tokens, index, page.lines);
  return page;
}

std::vector<Recalled> PersonsPage::Select(const MemoryQuery& query, int tokens, const std::vector<Recalled>& subjects,
                                          const MemoryIndex& index) const {
  std::vector<Recalled> lines;
  Gather(query, Worth::kLasting, static_cast<int>(tokens * kForLasting), index, lines);
  for (Recalled& line : lines) index.AddCorrections(query, line);
  absl::flat_hash_set<int64_t> taken;
  for (const Recalled& line : lines) taken.insert(line.id);
  int left = static_cast<int>(tokens * kForSubjects);
  for (const Recalled& found : subjects) {
    if (left <= 0) break;
    const auto entry = lines_.find(found.id);
    if (entry == lines_.end() || !taken.insert(found.id).second) continue;
    Recalled& line = lines.emplace_back(LineOf(entry->second, query, index));
    index.AddCorrections(query, line);
    left -= TokensOf(line);
  }
  Gather(query, Worth::kOwn, tokens, index, lines);
  return lines;
}

}  // namespace contextd
