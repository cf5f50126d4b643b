#include "base/unicode.h"
#include "memory/long_term/long_term.h"
#include "memory/long_term/rulings.h"
#include "memory/session/stored/forks.h"
#include "memory/store/tables/memories.h"
#include "memory/store/tables/sessions.h"

// The parts of LongTerm that withhold memories.
namespace contextd {
namespace {

constexpr const char* kSecrets =
    "A private, shameful or painful secret: illness, debt, crime, an affair, trouble at work.";
constexpr const char* kSecretsInChinese = "不想让人知道的隐私和丢脸的事：生病、欠债、被骗、违法、感情纠纷、工作出事。";

// The namespaces of the ends that its sessions have abandoned. A client may take one up again.
absl::StatusOr<std::vector<std::string>> AbandonedIn(Transaction& txn, const Scope& scope) {
  ASSIGN_OR_RETURN(const std::vector<std::string> all, ReadNamespaces(txn, scope, std::numeric_limits<int>::max()));
  std::vector<std::string> names;
  for (const std::string& name : all) {
    const SessionKey key{scope, name.substr(0, name.size() - 1)};
    if (name != Unrecalled(key)) continue;
    ASSIGN_OR_RETURN(const SessionRow session, ReadSession(txn, key));
    if (session.version != 0 && session.record.memory_namespace() == scope.memory_namespace) names.push_back(name);
  }
  return names;
}

}  // namespace

Withholder::Subject LongTerm::SubjectOf(CallContext& call, const UserKey& user, const std::string& text) {
  if (embedder_ == nullptr || text.empty()) return {text};
  return {text, Embed(call, user, text), embedder_->Unrelated(text),
          Embed(call, user, HasHan(text) ? kSecretsInChinese : kSecrets)};
}

absl::StatusOr<bool> LongTerm::StoreChanged(const CallContext& call, const Scope& scope, ScopeIndex& cached,
                                            const std::vector<storage::Memory>& changed) {
  if (changed.empty()) return true;
  int64_t generation = 0;
  {
    const absl::ReaderMutexLock lock(&cached.mutex);
    generation = cached.origin.generation;
  }
  return store_.Change(call, [&](Transaction& txn) -> absl::StatusOr<bool> {
    ASSIGN_OR_RETURN(const UserRow user, ContinueUserWrite(txn, scope));
    for (const storage::Memory& memory : changed) {
      ASSIGN_OR_RETURN(const std::optional<storage::Memory> now, ReadMemory(txn, scope, memory.id()));
      if (!now || user.generation != generation) return false;
    }
    for (const storage::Memory& memory : changed) RETURN_IF_ERROR(RuleChanged(txn, scope, memory));
    std::vector<storage::Memory> stored = changed;
    RETURN_IF_ERROR(RewriteMemories(txn, scope, absl::MakeSpan(stored)));
    return true;
  });
}

absl::StatusOr<IndexCache::Ptr> LongTerm::Settled(CallContext& call, const Scope& scope, bool may_wait) {
  while (true) {
    RETURN_IF_ERROR(call.Check());
    ASSIGN_OR_RETURN(IndexCache::Ptr cached, indexes_.Current(call, scope));
    if (!cached) return cached;
    std::vector<MemoryPtr> unsettled;
    std::map<int64_t, std::pair<Forgetting, Withholder::Subject>> requests;
    {
      const absl::ReaderMutexLock lock(&cached->mutex);
      unsettled = cached->index.Unsettled();
      for (const MemoryPtr& memory : unsettled) {
        if (std::optional<Forgetting> asked = cached->index.RequestIn(*memory))
          requests[memory->id()].first = *std::move(asked);
      }
    }
    if (unsettled.empty()) return cached;
    std::ranges::sort(unsettled, {}, [](const MemoryPtr& memory) { return OrderOf(*memory); });
    for (auto& [id, request] : requests) request.second = SubjectOf(call, scope, request.first.subject);
    const auto searches = [](const auto& request) { return !request.second.second.vector.empty(); };
    if (std::ranges::any_of(requests, searches) && !EmbedWaiting(call, *cached, {}) && may_wait) return cached;
    std::vector<storage::Memory> changed;
    {
      const absl::ReaderMutexLock lock(&cached->mutex);
      Withholder withholder(cached->index, absl::InfinitePast());
      for (const MemoryPtr& memory : unsettled) {
        if (cached->index.Find(memory->id()) != memory) continue;
        withholder.Consider(memory);
        if (const auto request = requests.find(memory->id()); request != requests.end())
          withholder.Obey(memory, request->second.first, request->second.second);
      }
      changed = withholder.Finish();
    }
    ASSIGN_OR_RETURN(const bool stored, StoreChanged(call, scope, *cached, changed));
    if (!stored) continue;
    // Those that have changed leave the index when it next follows the store.
    std::erase_if(unsettled, [&](const MemoryPtr& memory) {
      return std::ranges::count(changed, memory->id(), &storage::Memory::id) > 0;
    });
    const absl::MutexLock lock(&cached->mutex);
    cached->index.MarkSettled(unsettled);
  }
}

absl::StatusOr<std::vector<storage::Memory>> LongTerm::Withhold(CallContext& call, const Scope& scope,
                                                                const v1::ForgetSubjectRequest& request,
                                                                absl::Time now) {
  ASSIGN_OR_RETURN(const std::vector<std::string> abandoned,
                   store_.Fetch(call, [&](Transaction& txn) { return AbandonedIn(txn, scope); }));
  ASSIGN_OR_RETURN(std::vector<storage::Memory> taken, WithholdIn(call, scope, request, now));
  for (const std::string& name : abandoned) {
    ASSIGN_OR_RETURN(const std::vector<storage::Memory> more, WithholdIn(call, {scope, name}, request, now));
    taken.insert(taken.end(), more.begin(), more.end());
  }
  return taken;
}

absl::StatusOr<std::vector<storage::Memory>> LongTerm::WithholdIn(CallContext& call, const Scope& scope,
                                                                  const v1::ForgetSubjectRequest& request,
                                                                  absl::Time now) {
  const Withholder::Subject subject = SubjectOf(call, scope, request.subject());
  v1::Withholding why;
  why.set_subject(request.subject());
  while (true) {
    ASSIGN_OR_RETURN(const IndexCache::Ptr cached, Settled(call, scope));
    RETURN_IF_ERROR(CheckIndexesLoaded(call));
    if (!subject.vector.empty()) EmbedWaiting(call, *cached, {});
    std::vector<storage::Memory> changed;
    std::vector<storage::Memory> taken;
    {
      const absl::ReaderMutexLock lock(&cached->mutex);
      Withholder withholder(cached->index, now);
      request.words().empty() ? withholder.TakeSubject(subject, why) : withholder.TakeWords(request.words(), why);
      changed = withholder.Finish();
      taken = withholder.Taken();
    }
    ASSIGN_OR_RETURN(const bool done, request.preview() ? true : StoreChanged(call, scope, *cached, changed));
    if (done) return taken;
  }
}

}  // namespace contextd
