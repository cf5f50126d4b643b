#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/time.h"
#include "contextd/storage/memory.pb.h"
#include "memory/long_term/corrections.h"
#include "memory/long_term/page.h"
#include "memory/long_term/recalled.h"
#include "memory/long_term/statements.h"
#include "retrieval/index/fusion.h"
#include "retrieval/meaning/forget.h"
#include "retrieval/text/dates.h"

namespace contextd {

using MemoryFilter = std::function<bool(const storage::Memory&)>;

struct MemoryQuery {
  Question question;
  // LongTerm fills it in when it is first needed. An empty vector means keywords alone.
  std::optional<Vector> vector;
  // `vector`, leaned by LongTerm towards `recent`. It ranks the hits, but their Hit::similarity is still to `vector`.
  std::optional<Vector> leaning;
  // The messages before the request in its session, by number, with their texts.
  std::map<int64_t, std::string> recent;
  // What was said in it ranks higher, and so does the latest other session if that is asked for.
  std::optional<Period> period;
  bool latest_session = false;
  // The request asks what was said in the period, so that comes before any match of words.
  bool period_first = false;
  // There is no question: it finds all that it accepts, newest first.
  bool lists = false;
  // What has expired by then is never found.
  absl::Time now;
  bool include_superseded = false;
  bool include_withheld = false;
  // That of the session that asks. Unset: any.
  std::optional<std::string> scope;
  // Whether hits need their Recalled::margin.
  bool gated = false;
  // The session that asks, if any.
  std::string session;
  MemoryFilter accepts = [](const storage::Memory&) { return true; };
  // For the page: the lines that are in view. An older repeat of one is not sent again.
  MemoryFilter shown = [](const storage::Memory&) { return false; };
  // Cuts the hits down to those that may be sent to a model, which then get their companions. It runs under the
  // index's lock. Without it, none are looked for.
  std::function<void(std::vector<Recalled>&)> narrow;
};

// A row on its way into an index.
struct Incoming {
  storage::Memory memory;
  std::optional<Vector> vector;
  // Those of its SearchText. They are needed only if its id is new.
  std::vector<Term> terms;
};

// One scope's memories, searchable. Const calls may run together; the owner keeps other calls apart.
// A collection's index holds no text: a chunk that it finds has only its kind and metadata.
class MemoryIndex {
 public:
  // New ids must rise. Adding a known id only gives it its vector.
  void Add(Incoming incoming);
  // Does nothing if the memory has gone.
  void SetVector(const MemoryPtr& memory, const Vector& vector);
  void Remove(absl::Span<const int64_t> ids);
  // In order.
  std::vector<int64_t> Ids() const { return index_.keywords.Ids(); }
  // The highest id that it has ever held.
  int64_t last_id() const { return last_id_; }

  size_t size() const { return memories_.size(); }
  // Whether the query could find anything at all.
  bool Any(const MemoryQuery& query) const;
  // What the query could find that still awaits a vector: in its own session, if it has one. It stops after `most` + 1.
  std::vector<MemoryPtr> Unembedded(const MemoryQuery& query, size_t most) const;
  // The latest memory with this key that has not expired, or null.
  MemoryPtr Current(const std::string& key, absl::Time now) const;

  // The best matches and the turns around them, best first. `unrelated` and `landmarks`, which may be null, are the
  // embedder's.
  std::vector<Recalled> Search(const MemoryQuery& query, float unrelated, const Landmarks* landmarks) const;

  // The best matches by themselves, best first, without regard to the turns around them.
  std::vector<Recalled> Match(const MemoryQuery& query, float unrelated) const;
  // The same, scored by BM25 and in no order.
  std::vector<Hit> Measure(const Query& search, const MemoryFilter& admits) const;
  // The lines of the page on the query's subject, and those that resemble the best of them, best first.
  std::vector<Recalled> PageSubjects(const MemoryQuery& query, float unrelated) const;
  const PersonsPage& page() const { return page_; }

  bool Admits(const MemoryQuery& query, const storage::Memory& memory) const;
  void AddCorrections(const MemoryQuery& query, Recalled& found) const;

  // These see what is withheld too. The first is null if it has gone.
  MemoryPtr Find(int64_t id) const;
  std::vector<MemoryPtr> All() const;
  // Its neighbours in its session, or null.
  MemoryPtr Before(const storage::Memory& memory) const;
  MemoryPtr After(const storage::Memory& memory) const;
  // For the first memory of a branch: what took the conversation off the record before the branch left it, or null.
  MemoryPtr OffTheRecordAbove(const storage::Memory& memory) const;
  // The first `most` pieces of its message. There is at least one.
  std::vector<MemoryPtr> PiecesOf(const storage::Memory& memory, size_t most) const;
  // None if there are more than `most`.
  std::vector<MemoryPtr> Holders(Term term, size_t most) const;
  std::vector<MemoryPtr> WithheldIn(const std::string& session) const;

  // Requests to forget that nobody has acted on, and what has been said since in a session with something withheld.
  // Nothing may be recalled while there are any.
  std::vector<MemoryPtr> Unsettled() const;
  // Unset unless it is such a request.
  std::optional<Forgetting> RequestIn(const storage::Memory& memory) const;
  void MarkSettled(absl::Span<const MemoryPtr> memories);

  // That of the first piece of a session's message, or an empty one.
  Vector VectorOf(const std::string& session, int64_t sequence) const;

  VectorIndex& vectors() { return index_.vectors; }
  const VectorIndex& vectors() const { return index_.vectors; }
  size_t bytes() const { return index_.bytes() + corrections_.bytes() + text_bytes_; }

 private:
  // A session's turns in the order they were said. Any other memory has a thread to itself.
  struct Position {
    auto operator<=>(const Position&) const = default;

    uint64_t thread = 0;
    int64_t sequence = 0;
    int64_t place = 0;
    int64_t id = 0;
  };
  struct Speaker {
    std::vector<Term> name;
    size_t memories = 0;
  };
  using Version = std::tuple<std::string, int64_t, int64_t>;  // Key, time, id.

  static Position PositionOf(const storage::Memory& memory);
  void AddChunk(const storage::Memory& chunk);
  void AddWithheld(const MemoryPtr& memory);
  // Whether it is now the one in `off_the_record_`.
  bool NoteOffTheRecord(const MemoryPtr& memory);
  std::vector<Recalled> List(const MemoryQuery& query) const;
  std::vector<Recalled> Narrowed(const MemoryQuery& query, std::vector<Recalled> ranked) const;
  std::vector<int64_t> NewestIn(const Period& period, const MemoryQuery& query) const;
  // Those of the latest session but the one that asks.
  std::vector<int64_t> LatestSession(const MemoryQuery& query) const;
  // The cosine that unrelated questions seldom pass with the nearest of these memories.
  float Usual(const Landmarks& landmarks) const;
  bool IsNamed(const std::string& speaker, absl::Span<const WeightedTerm> terms) const;

  HybridIndex index_;
  absl::flat_hash_map<int64_t, MemoryPtr> memories_;
  absl::btree_map<Position, MemoryPtr> order_;
  absl::btree_map<Position, MemoryPtr> unembedded_;
  absl::btree_map<Version, MemoryPtr, std::greater<>> versions_;
  absl::flat_hash_map<std::string, Speaker> speakers_;
  absl::btree_map<Position, MemoryPtr> withheld_;
  // By stem: the earliest message that withholds the rest of its session.
  absl::flat_hash_map<std::string, MemoryPtr> off_the_record_;
  absl::btree_set<int64_t> unsettled_;
  PersonsPage page_;
  Statements statements_;
  Corrections corrections_;
  size_t text_bytes_ = 0;
  int64_t last_id_ = 0;
  // Chunks that follow each other with the same metadata share one stand-in. Null unless this is a collection's.
  MemoryPtr last_chunk_;

  // By landmarks: the number of vectors when Usual was worked out, and its result. Searches share it.
  struct UsualCache {
    absl::Mutex mutex;
    std::map<const Landmarks*, std::pair<size_t, float>> values ABSL_GUARDED_BY(mutex);
  };
  std::unique_ptr<UsualCache> usual_ = std::make_unique<UsualCache>();
};

// The text that stands for a memory in searches.
std::string SearchText(const storage::Memory& memory);

}  // namespace contextd
