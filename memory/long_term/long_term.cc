#include "memory/long_term/long_term.h"

#include "base/fingerprint.h"
#include "memory/session/typed.h"
#include "memory/store/tables/memories.h"

namespace contextd {
namespace {

// A session that is replayed at speed folds turns before the worker has embedded them. Up to this many are embedded on
// the spot, so that what it recalls of itself does not depend on timing. At a human pace there are none.
constexpr size_t kEmbeddedOnTheSpot = 64;
// The messages before a request count this much once they are so alike, and not at all if they are unrelated to it.
constexpr float kContextWeight = 0.7F;
constexpr float kSameSubject = 0.2F;
constexpr float kSlack = 0.05F;
// Of those that have no vector yet, so much is embedded on the spot.
constexpr size_t kContextBytes = 800;

// It has no text in it, so that none outlives an erasure.
std::string KeyOf(const UserKey& user, absl::string_view text) {
  return absl::StrCat(Fingerprint(text, Fingerprint(user.user, Fingerprint(user.tenant))));
}

}  // namespace

LongTerm::LongTerm(Store& store, const Embedder* embedder, Options options)
    : store_(store), embedder_(embedder), indexes_(store, [embedder] { return IdentityOf(embedder); }, options) {}

std::shared_ptr<const Vector> LongTerm::LatelyEmbedded(const UserKey& user, absl::string_view text) {
  return lately_embedded_.Get(KeyOf(user, text));
}

absl::StatusOr<Meanings> LongTerm::MeaningsOf(const CallContext& call, const Session& session) {
  constexpr size_t kMostMessages = 128;
  if (embedder_ == nullptr) return Meanings();
  std::set<int64_t> sequences;
  for (const Line& line : session.history.checkpoint->digest().record().lines()) {
    if (line.standing() && sequences.size() < kMostMessages / 4) sequences.insert(line.sequence());
  }
  const std::vector<WindowMessage>& window = session.history.window;
  for (auto item = window.rbegin(); item != window.rend() && sequences.size() < kMostMessages; ++item) {
    if (IsFromPerson(item->message())) sequences.insert(item->sequence());
  }
  return store_.Fetch(call, [&](Transaction& txn) -> absl::StatusOr<Meanings> {
    Meanings meanings;
    for (const int64_t sequence : sequences) {
      RETURN_IF_ERROR(ReadEmbeddedTurn(
          txn, session.key, sequence, embedder_->identity(), [&](storage::Memory memory, Vector vector) {
            const float unrelated = embedder_->Unrelated(memory.text());
            meanings.push_back({sequence, std::move(*memory.mutable_text()), std::move(vector), unrelated});
          }));
    }
    return meanings;
  });
}

Vector LongTerm::Embed(CallContext& call, const UserKey& user, absl::string_view text) {
  Vector vector = embedder_->Embed(call, text);
  if (!vector.empty()) lately_embedded_.Put(KeyOf(user, text), std::make_shared<Vector>(vector), vector.size());
  return vector;
}

bool LongTerm::EmbedWaiting(CallContext& call, ScopeIndex& cached, const MemoryQuery& query) {
  std::vector<MemoryPtr> waiting;
  {
    const absl::ReaderMutexLock lock(&cached.mutex);
    waiting = cached.index.Unembedded(query, kEmbeddedOnTheSpot);
  }
  if (waiting.empty() || waiting.size() > kEmbeddedOnTheSpot) return waiting.empty();
  std::vector<std::string> texts(waiting.size());
  std::ranges::transform(waiting, texts.begin(), [](const MemoryPtr& memory) { return SearchText(*memory); });
  const std::vector<Vector> vectors = embedder_->EmbedAll(call, texts).value_or(std::vector<Vector>());
  const absl::MutexLock lock(&cached.mutex);
  for (size_t i = 0; i < vectors.size(); ++i) cached.index.SetVector(waiting[i], vectors[i]);
  return true;
}

void LongTerm::LeanToContext(CallContext& call, const UserKey& user, ScopeIndex& cached, MemoryQuery& query) {
  const Vector asked = query.vector.value_or(Vector());
  Vector context;
  float count = 0;
  size_t embedded_bytes = 0;
  for (auto message = query.recent.rbegin(); message != query.recent.rend(); ++message) {
    const auto& [sequence, text] = *message;
    absl::StrAppend(&query.question.background, text, "\n");
    Vector vector;
    {
      const absl::ReaderMutexLock lock(&cached.mutex);
      vector = cached.index.VectorOf(query.session, sequence);
    }
    if (const auto known = vector.empty() ? LatelyEmbedded(user, text) : nullptr) vector = *known;
    embedded_bytes += vector.empty() ? text.size() : 0;
    if (vector.empty() && embedded_bytes <= kContextBytes) vector = Embed(call, user, text);
    if (!vector.empty()) context = Blend(context, vector, 1 / std::max(count++, 1.0F));
  }
  if (context.size() != asked.size()) return;
  const float unrelated = embedder_->Unrelated(query.question.text);
  const float continuity = Above(unrelated, Similarity(asked, context));
  query.question.background_weight = std::clamp((continuity + kSlack) / kSameSubject, 0.0F, 1.0F);
  query.leaning = Blend(asked, context, kContextWeight * query.question.background_weight);
}

absl::StatusOr<std::vector<Recalled>> LongTerm::Search(CallContext& call, const Scope& scope, MemoryQuery& query) {
  ASSIGN_OR_RETURN(const IndexCache::Ptr cached, Settled(call, scope));
  if (!cached) return std::vector<Recalled>();
  graphs_.Consider(cached);
  if (embedder_ != nullptr && !query.vector) {
    {
      const absl::ReaderMutexLock lock(&cached->mutex);
      if (!cached->index.Any(query)) return std::vector<Recalled>();
    }
    query.vector = Embed(call, scope, query.question.Joined());
  }
  const bool by_meaning = embedder_ != nullptr && query.vector && !query.vector->empty();
  if (by_meaning && !query.session.empty()) EmbedWaiting(call, *cached, query);
  const std::string asked = query.question.Joined();
  // Only the gate needs the landmarks.
  const Landmarks* landmarks = by_meaning && query.gated ? embedder_->landmarks(call, asked) : nullptr;
  MemoryQuery leaning = query;
  if (by_meaning) LeanToContext(call, scope, *cached, leaning);
  const absl::ReaderMutexLock lock(&cached->mutex);
  return cached->index.Search(leaning, by_meaning ? embedder_->Unrelated(asked) : 0, landmarks);
}

absl::StatusOr<std::vector<MemoryPtr>> LongTerm::FindKeys(CallContext& call, const Scope& scope,
                                                          absl::Span<const std::string> keys, absl::Time now) {
  std::vector<MemoryPtr> found;
  if (keys.empty()) return found;
  ASSIGN_OR_RETURN(const IndexCache::Ptr cached, Settled(call, scope));
  if (!cached) return std::vector<MemoryPtr>(keys.size());
  const absl::ReaderMutexLock lock(&cached->mutex);
  for (const std::string& key : keys) {
    const MemoryPtr current = cached->index.Current(key, now);
    found.push_back(current && !current->has_withheld() ? current : nullptr);
  }
  return found;
}

absl::StatusOr<PageLines> LongTerm::NewestOfPage(CallContext& call, const Scope& scope, const MemoryQuery& query,
                                                 int tokens) {
  ASSIGN_OR_RETURN(const IndexCache::Ptr cached, Settled(call, scope));
  if (!cached) return PageLines();
  const absl::ReaderMutexLock lock(&cached->mutex);
  return cached->index.page().Newest(query, tokens, cached->index);
}

absl::StatusOr<std::vector<Recalled>> LongTerm::SelectFromPage(CallContext& call, const Scope& scope,
                                                               MemoryQuery& query, int tokens) {
  ASSIGN_OR_RETURN(const IndexCache::Ptr cached, Settled(call, scope));
  if (!cached) return std::vector<Recalled>();
  const std::string asked = query.question.Joined();
  if (embedder_ != nullptr && !query.vector) query.vector = Embed(call, scope, asked);
  const float unrelated = embedder_ != nullptr ? embedder_->Unrelated(asked) : 0;
  const absl::ReaderMutexLock lock(&cached->mutex);
  const MemoryIndex& index = cached->index;
  return index.page().Select(query, tokens, index.PageSubjects(query, unrelated), index);
}

absl::StatusOr<std::vector<MemoryPtr>> LongTerm::ReadCurrent(Transaction& txn, const Scope& scope,
                                                             std::vector<int64_t> ids, absl::Time now) {
  std::vector<MemoryPtr> found;
  if (const IndexCache::Ptr cached = ids.empty() ? nullptr : indexes_.Peek(scope)) {
    ASSIGN_OR_RETURN(const UserRow user, ReadUser(txn, scope));
    const absl::ReaderMutexLock lock(&cached->mutex);
    // What the index holds is still stored, unless something has been deleted since it last looked.
    const bool good = cached->origin.generation == user.generation && cached->origin.lineage == txn.lineage() &&
                      cached->revision >= user.last_deletion;
    for (const int64_t id : std::exchange(ids, {})) {
      MemoryPtr memory = good ? cached->index.Find(id) : nullptr;
      memory ? found.push_back(std::move(memory)) : ids.push_back(id);
    }
  }
  RETURN_IF_ERROR(ReadMemories(txn, scope, ids, "", [&](storage::Memory memory, const std::optional<Vector>&) {
    found.push_back(std::make_shared<storage::Memory>(std::move(memory)));
  }));
  for (MemoryPtr& memory : found) {
    ASSIGN_OR_RETURN(const std::optional<storage::Memory> successor, ReadSuccessor(txn, scope, *memory, now));
    if (successor || HasExpired(*memory, now) || memory->has_withheld()) memory = nullptr;
  }
  std::erase(found, nullptr);
  return found;
}

absl::StatusOr<std::vector<Hit>> LongTerm::SearchCollection(CallContext& call, const Scope& collection,
                                                            const Query& query, const MemoryFilter& admits) {
  ASSIGN_OR_RETURN(const IndexCache::Ptr cached, indexes_.Current(call, collection));
  graphs_.Consider(cached);
  const absl::ReaderMutexLock lock(&cached->mutex);
  return cached->index.Measure(query, admits);
}

absl::Status CheckIndexesLoaded(const CallContext& call) {
  return call.missed_index ? absl::UnavailableError("the index is still loading; try again shortly") : absl::OkStatus();
}

}  // namespace contextd
