#include "memory/long_term/memory_index.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "base/fingerprint.h"
#include "memory/long_term/facts.h"
#include "memory/long_term/ranking.h"
#include "memory/session/session.h"
#include "memory/store/tables/memories.h"
#include "retrieval/meaning/forget.h"

namespace contextd {
namespace {

constexpr size_t kCandidates = 100;
// A request's slot holds fewer than a search may list, and the time goes by the candidates and their neighbours.
constexpr size_t kGatedCandidates = 48;
// A graph search for fewer is less sure to find the nearest.
constexpr size_t kStrangersHits = 8;
constexpr float kHighestUsual = 0.95F;
// Beyond its text: its own fields, the maps that hold it, and the lists that its terms start.
constexpr size_t kBytesPerMemory = 1500;
constexpr size_t kBytesPerChunk = 50;

bool HasOwnName(const storage::Memory& memory) {
  return memory.kind() == storage::MEMORY_KIND_TURN && memory.speaker() != "user" && memory.speaker() != "assistant";
}

size_t SizeOf(const storage::Memory& memory) { return kBytesPerMemory + memory.ByteSizeLong(); }

}  // namespace

std::string SearchText(const storage::Memory& memory) {
  const std::string& label = HasOwnName(memory)     ? memory.speaker()
                             : memory.key().empty() ? memory.title()
                                                    : memory.key();
  return label.empty() ? memory.text() : absl::StrCat(label, ": ", memory.text());
}

MemoryIndex::Position MemoryIndex::PositionOf(const storage::Memory& memory) {
  return {Fingerprint(memory.source(), IsTurn(memory) ? 0 : memory.id()), memory.sequence(), PlaceOf(memory),
          memory.id()};
}

void MemoryIndex::AddChunk(const storage::Memory& chunk) {
  const bool alike = last_chunk_ && last_chunk_->metadata_size() == chunk.metadata_size() &&
                     HasAll(last_chunk_->metadata(), chunk.metadata());
  if (!alike) {
    storage::Memory stand_in;
    stand_in.set_kind(storage::MEMORY_KIND_CHUNK);
    *stand_in.mutable_metadata() = chunk.metadata();
    text_bytes_ += stand_in.SpaceUsedLong();
    last_chunk_ = std::make_shared<storage::Memory>(std::move(stand_in));
  }
  text_bytes_ += kBytesPerChunk;
  memories_[chunk.id()] = last_chunk_;
}

bool MemoryIndex::NoteOffTheRecord(const MemoryPtr& memory) {
  if (memory->reach() != storage::REACH_SESSION) return false;
  MemoryPtr& earliest = off_the_record_[StemOf(memory->source())];
  if (!earliest || memory->sequence() < earliest->sequence()) earliest = memory;
  return earliest == memory;
}

void MemoryIndex::AddWithheld(const MemoryPtr& memory) {
  withheld_[PositionOf(*memory)] = memory;
  if (const MemoryPtr next = After(*memory); next && !next->has_withheld()) unsettled_.insert(next->id());
  if (!NoteOffTheRecord(memory)) return;
  // Its branches may have come before anyone acted on the request.
  for (const auto& [position, other] : order_) {
    if (!other->has_withheld() && OffTheRecordAbove(*other) == memory) unsettled_.insert(position.id);
  }
}

void MemoryIndex::Add(Incoming incoming) {
  auto& [memory, vector, terms] = incoming;
  const int64_t id = memory.id();
  if (vector && (id > last_id_ || memories_.contains(id))) {
    index_.vectors.Add(id, *vector);
    unembedded_.erase(PositionOf(memory));
  }
  if (id <= last_id_) return;
  index_.keywords.Add(last_id_ = id, terms);
  if (memory.kind() == storage::MEMORY_KIND_CHUNK) return AddChunk(memory);
  text_bytes_ += SizeOf(memory);
  if (HasOwnName(memory) && speakers_[memory.speaker()].memories++ == 0) {
    speakers_[memory.speaker()].name = Terms(memory.speaker());
  }
  const MemoryPtr shared = std::make_shared<storage::Memory>(std::move(memory));
  memories_[id] = order_[PositionOf(*shared)] = shared;
  if (!shared->key().empty()) versions_[{shared->key(), shared->time(), id}] = shared;
  const Position position = PositionOf(*shared);
  const auto withheld = withheld_.lower_bound({position.thread});
  const bool may_follow = (withheld != withheld_.end() && withheld->first < position) || OffTheRecordAbove(*shared);
  if ((may_follow && !shared->has_withheld()) || RequestIn(*shared)) unsettled_.insert(id);
  if (!IsPersons(*shared) && AgreesToForget(shared->text())) {
    if (const MemoryPtr request = Before(*shared); request && RequestIn(*request)) unsettled_.insert(request->id());
  }
  shared->has_withheld() ? AddWithheld(shared) : page_.Add(shared, *this);
  statements_.Add(shared);
  if (shared->kind() == storage::MEMORY_KIND_TURN) {
    if (HasOwnName(*shared))
      terms.erase(terms.begin(), std::ranges::mismatch(terms, speakers_[shared->speaker()].name).in1);
    corrections_.Add(shared, std::move(terms));
  }
  if (!vector) unembedded_[PositionOf(*shared)] = shared;
}

void MemoryIndex::SetVector(const MemoryPtr& memory, const Vector& vector) {
  const auto found = unembedded_.find(PositionOf(*memory));
  if (found == unembedded_.end() || found->second != memory) return;
  unembedded_.erase(found);
  index_.vectors.Add(memory->id(), vector);
}

std::vector<MemoryPtr> MemoryIndex::Unembedded(const MemoryQuery& query, size_t most) const {
  std::vector<MemoryPtr> waiting;
  const uint64_t thread = query.session.empty() ? 0 : Fingerprint(query.session);
  for (auto turn = unembedded_.lower_bound({thread});
       turn != unembedded_.end() && (thread == 0 || turn->first.thread == thread) && waiting.size() <= most; ++turn) {
    if (Admits(query, *turn->second)) waiting.push_back(turn->second);
  }
  return waiting;
}

void MemoryIndex::Remove(absl::Span<const int64_t> ids) {
  index_.keywords.Remove(ids);
  for (const int64_t id : ids) {
    const auto entry = memories_.extract(id);
    if (entry.empty()) continue;
    const MemoryPtr& memory = entry.mapped();
    index_.vectors.Remove(id);
    if (last_chunk_) {
      text_bytes_ -= kBytesPerChunk;
      continue;
    }
    withheld_.erase(PositionOf(*memory));
    if (const auto stem = off_the_record_.find(StemOf(memory->source()));
        stem != off_the_record_.end() && stem->second == memory) {
      off_the_record_.erase(stem);
      for (const auto& [position, other] : withheld_) NoteOffTheRecord(other);
    }
    unsettled_.erase(id);
    page_.Remove(*memory);
    statements_.Remove(id);
    corrections_.Remove(*memory);
    text_bytes_ -= SizeOf(*memory);
    if (HasOwnName(*memory) && --speakers_[memory->speaker()].memories == 0) speakers_.erase(memory->speaker());
    order_.erase(PositionOf(*memory));
    unembedded_.erase(PositionOf(*memory));
    versions_.erase(Version{memory->key(), memory->time(), id});
  }
}

MemoryPtr MemoryIndex::Current(const std::string& key, absl::Time now) const {
  for (auto version = versions_.lower_bound(Version{key, std::numeric_limits<int64_t>::max(), 0});
       version != versions_.end() && version->second->key() == key; ++version) {
    if (!HasExpired(*version->second, now)) return version->second;
  }
  return nullptr;
}

bool MemoryIndex::Admits(const MemoryQuery& query, const storage::Memory& memory) const {
  const bool in_scope =
      !query.scope || memory.scope().empty() || memory.scope() == *query.scope || page_.Travels(memory.id());
  return in_scope && !HasExpired(memory, query.now) && (!memory.has_withheld() || query.include_withheld) &&
         (memory.key().empty() || query.include_superseded || Current(memory.key(), query.now).get() == &memory) &&
         query.accepts(memory);
}

bool MemoryIndex::Any(const MemoryQuery& query) const {
  return std::ranges::any_of(memories_, [&](const auto& entry) { return Admits(query, *entry.second); });
}

std::vector<int64_t> MemoryIndex::NewestIn(const Period& period, const MemoryQuery& query) const {
  // No day begins within a minute, and a session's turns come together.
  constexpr int64_t kMinute = 60'000'000;
  std::vector<Scored> found;
  std::optional<int64_t> minute;
  bool holds = false;
  for (const auto& [position, memory] : order_) {
    if (std::exchange(minute, memory->time() / kMinute) != memory->time() / kMinute)
      holds = period.Holds(DayOf(*memory, period.zone));
    if (holds) found.push_back({position.id});
  }
  KeepBest(found, kCandidates, [&](int64_t id) { return Admits(query, *memories_.at(id)); });
  std::vector<int64_t> ids(found.size());
  std::ranges::transform(found, ids.begin(), &Scored::id);
  return ids;
}

std::vector<int64_t> MemoryIndex::LatestSession(const MemoryQuery& query) const {
  const storage::Memory* latest = nullptr;
  for (const auto& [id, memory] : memories_) {
    const bool later = latest == nullptr || std::pair(memory->time(), id) > std::pair(latest->time(), latest->id());
    if (later && IsTurn(*memory) && memory->source() != query.session && Admits(query, *memory)) latest = memory.get();
  }
  std::vector<int64_t> ids;
  if (latest == nullptr) return ids;
  const uint64_t thread = PositionOf(*latest).thread;
  for (auto turn = order_.lower_bound({thread}); turn != order_.end() && turn->first.thread == thread; ++turn)
    ids.push_back(turn->first.id);
  // Of a long one, how it began and how it ended.
  if (ids.size() > kCandidates) ids.erase(ids.begin() + (kCandidates / 4), ids.end() - (kCandidates * 3 / 4));
  return ids;
}

float MemoryIndex::Usual(const Landmarks& landmarks) const {
  // It is worked out again once the number of vectors has changed by one part in this many.
  constexpr size_t kStale = 16;
  const size_t size = index_.vectors.size();
  const absl::MutexLock lock(&usual_->mutex);
  auto& [counted, usual] = usual_->values[&landmarks];
  if ((std::max(size, counted) - std::min(size, counted)) * kStale <= counted) return usual;
  std::vector<float> nearest;
  for (const Vector& stranger : landmarks.strangers) {
    const std::vector<Scored> found = index_.vectors.Search(stranger, kStrangersHits, [](int64_t) { return true; });
    nearest.push_back(found.empty() ? 0 : found.front().score);
  }
  std::ranges::sort(nearest);
  counted = size;
  return usual = std::min(nearest[nearest.size() * 3 / 4], kHighestUsual);
}

Vector MemoryIndex::VectorOf(const std::string& session, int64_t sequence) const {
  const uint64_t thread = Fingerprint(session);
  const auto turn = order_.lower_bound({thread, sequence});
  const bool found = turn != order_.end() && turn->first.thread == thread && turn->first.sequence == sequence;
  return found ? index_.vectors.Find(turn->first.id) : Vector();
}

bool MemoryIndex::IsNamed(const std::string& speaker, absl::Span<const WeightedTerm> terms) const {
  const auto found = speakers_.find(speaker);
  return found != speakers_.end() &&
         std::ranges::find_first_of(terms, found->second.name, {}, &WeightedTerm::term) != terms.end();
}

std::vector<Hit> MemoryIndex::Measure(const Query& search, const MemoryFilter& admits) const {
  std::vector<int64_t> ids =
      index_.Candidates(search, kCandidates, [&](int64_t id) { return admits(*memories_.at(id)); });
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
  return index_.Measure(search, ids, index_.keywords.Explain(search.terms, ids));
}

std::vector<Recalled> MemoryIndex::Search(const MemoryQuery& query, float unrelated, const Landmarks* landmarks) const {
  if (query.lists) return Narrowed(query, List(query));
  const Query search{query.question.Terms(), query.leaning.value_or(query.vector.value_or(Vector())), unrelated};
  const auto admits = [&](int64_t id) { return Admits(query, *memories_.at(id)); };
  std::vector<int64_t> seeds = index_.Candidates(search, query.gated ? kGatedCandidates : kCandidates, admits);
  const float usual = std::max(unrelated, landmarks != nullptr && !search.vector.empty() ? Usual(*landmarks) : 0);
  const std::vector<int64_t> bearing =
      statements_.Bearing(query.question.text, search, index_, landmarks, usual, admits);
  const std::vector<int64_t> latest = query.latest_session ? LatestSession(query) : std::vector<int64_t>();
  seeds.insert(seeds.end(), bearing.begin(), bearing.end());
  seeds.insert(seeds.end(), latest.begin(), latest.end());
  if (query.period) std::ranges::copy(NewestIn(*query.period, query), std::back_inserter(seeds));

  std::vector<decltype(order_)::const_iterator> turns;
  for (const int64_t id : seeds) {
    auto turn = order_.find(PositionOf(*memories_.at(id)));
    const uint64_t thread = turn->first.thread;
    int reach = kTurnsAfter + 1;
    for (int i = 0; i < kTurnsBefore && turn != order_.begin() && std::prev(turn)->first.thread == thread; ++i, ++reach)
      --turn;
    for (; reach-- > 0 && turn != order_.end() && turn->first.thread == thread; ++turn) turns.push_back(turn);
  }
  std::ranges::sort(turns, {}, [](const auto& turn) { return turn->first; });
  turns.erase(std::ranges::unique(turns).begin(), turns.end());
  std::erase_if(turns, [&](const auto& turn) { return !Admits(query, *turn->second); });

  std::vector<int64_t> ids(turns.size());
  std::vector<Place> places(turns.size());
  for (size_t i = 0; i < turns.size(); ++i) {
    ids[i] = turns[i]->first.id;
    places[i].thread = turns[i]->first.thread;
    places[i].follows = i > 0 && places[i - 1].thread == places[i].thread && std::next(turns[i - 1]) == turns[i];
  }
  const std::vector<KeywordIndex::Match> parts = index_.keywords.Explain(search.terms, ids);
  std::vector<Hit> hits = index_.Measure(search, ids, parts);
  SpreadTerms(places, parts, absl::MakeSpan(hits));
  Fuse(absl::MakeSpan(hits));
  ShareScores(places, absl::MakeSpan(hits));

  const std::vector<WeightedTerm> named = Question{query.question.Joined()}.Terms();
  const std::vector<std::optional<float>> unleaned =
      index_.vectors.Similarities(query.leaning ? query.vector.value_or(Vector()) : Vector(), ids);
  std::vector<Recalled> ranked(hits.size());
  for (size_t i = 0; i < hits.size(); ++i) {
    ranked[i] = {hits[i], turns[i]->second, IsNamed(turns[i]->second->speaker(), named)};
    Boost(query.period, ranked[i]);
    if (std::ranges::count(latest, hits[i].id) > 0 || (query.period_first && ranked[i].in_period))
      BoostLatest(ranked[i]);
    ranked[i].on_page = page_.Has(hits[i].id);
    ranked[i].bears = std::ranges::count(bearing, hits[i].id) > 0;
    if (const std::optional<float> similarity = hits[i].similarity)
      ranked[i].margin = Above(usual, (*similarity * (1 - unrelated)) + unrelated);
    if (const std::optional<float> cosine = unleaned[i]) ranked[i].similarity = Above(unrelated, *cosine);
  }
  KeepBest(ranked, ranked.size());
  return Narrowed(query, std::move(ranked));
}

std::vector<Recalled> MemoryIndex::List(const MemoryQuery& query) const {
  std::vector<Recalled> listed;
  for (const auto& [id, memory] : memories_) {
    if (Admits(query, *memory)) listed.push_back({{id, 1}, memory});
  }
  std::ranges::sort(listed, std::greater(), [](const Recalled& each) { return OrderOf(*each.memory); });
  return listed;
}

std::vector<Recalled> MemoryIndex::Narrowed(const MemoryQuery& query, std::vector<Recalled> ranked) const {
  if (!query.narrow) return ranked;
  query.narrow(ranked);
  for (Recalled& found : ranked) {
    const MemoryPtr frame = page_.FrameOf(*found.memory);
    if (frame && Admits(query, *frame)) found.companions = {frame};
    AddCorrections(query, found);
  }
  return ranked;
}

void MemoryIndex::AddCorrections(const MemoryQuery& query, Recalled& found) const {
  const auto admits = [&](int64_t id) { return Admits(query, *memories_.at(id)); };
  std::ranges::copy(corrections_.Of(*found.memory, index_.keywords, admits), std::back_inserter(found.companions));
}

std::vector<Recalled> MemoryIndex::Match(const MemoryQuery& query, float unrelated) const {
  const Query search{query.question.Terms(), query.vector.value_or(Vector()), unrelated};
  std::vector<Hit> hits = Measure(search, [&](const storage::Memory& memory) { return Admits(query, memory); });
  Fuse(absl::MakeSpan(hits));
  std::vector<Recalled> ranked(hits.size());
  std::ranges::transform(hits, ranked.begin(), [&](const Hit& hit) { return Recalled{hit, memories_.at(hit.id)}; });
  KeepBest(ranked, ranked.size());
  return ranked;
}

std::vector<Recalled> MemoryIndex::PageSubjects(const MemoryQuery& query, float unrelated) const {
  // What is said of a subject later resembles what was said of it first more than it does the request.
  constexpr size_t kExamples = 4;
  constexpr float kOfExamples = 0.7F;
  MemoryQuery on_page = query;
  on_page.accepts = [&](const storage::Memory& memory) { return page_.Has(memory.id()) && query.accepts(memory); };
  const std::vector<Recalled> best = Match(on_page, unrelated);
  Vector examples;
  for (size_t i = 0; i < std::min(best.size(), kExamples); ++i) {
    absl::StrAppend(&on_page.question.background, best[i].memory->text(), "\n");
    examples = Blend(examples, index_.vectors.Find(best[i].id), 1 / std::max(static_cast<float>(i), 1.0F));
  }
  on_page.question.background_weight = 1;
  if (query.vector && !query.vector->empty()) on_page.vector = Blend(*query.vector, examples, kOfExamples);
  return Match(on_page, unrelated);
}

}  // namespace contextd
