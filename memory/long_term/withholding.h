#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "memory/long_term/memory_index.h"
#include "retrieval/meaning/forget.h"

namespace contextd {

// Works out what is to be withheld. It changes nothing, and is used under the index's lock.
class Withholder {
 public:
  Withholder(const MemoryIndex& index, absl::Time now) : index_(index), now_(now) {}

  // What to search for.
  struct Subject {
    std::string text;
    Vector vector;
    float unrelated = 0;
    // Of the kind of thing that people ask to have forgotten.
    Vector secrets;
  };

  // Acts on a user's own request. If nothing shows what it means, it stays on the page.
  void Obey(const MemoryPtr& request, const Forgetting& forgetting, const Subject& subject);
  // These two are for a caller's.
  void TakeSubject(const Subject& subject, const v1::Withholding& why);
  void TakeWords(absl::string_view words, const v1::Withholding& why);
  // For a memory that was added to a session in which something is withheld.
  void Consider(const MemoryPtr& memory);

  // Withholds the facts and summaries that were made from what it has taken. Returns the memories that have changed,
  // in the order they were said.
  std::vector<storage::Memory> Finish();
  // The same with those that it found to be withheld already.
  std::vector<storage::Memory> Taken() const;

 private:
  // As it now stands.
  const storage::Memory& Now(const MemoryPtr& memory) const;
  void Mark(const MemoryPtr& memory, v1::Withholding why, bool echo, storage::Reach reach);
  // With the rest of its message, the replies, and what repeats it.
  void Take(const MemoryPtr& memory, const v1::Withholding& why, storage::Reach reach);
  // The person's last message before it in its session, or null.
  MemoryPtr SaidBefore(const storage::Memory& memory) const;
  // Takes it with the earlier messages that it goes on from.
  void TakeThread(MemoryPtr last, const v1::Withholding& why);
  // The statements that may be on the subject, best first, each scored by its strength. `request` may be null.
  std::vector<Recalled> Candidates(const Subject& subject, const MemoryPtr& request,
                                   const std::optional<Period>& period) const;
  // Takes the best, and those that come close. False if it is below `least`.
  bool TakeBest(const std::vector<Recalled>& candidates, float least, const v1::Withholding& why);
  // Withholds it if it goes on from one that is withheld. Returns whether it is withheld.
  bool Follow(const MemoryPtr& memory);
  // What repeats the words that a statement was the first to use.
  const std::vector<MemoryPtr>& EchoesOf(const storage::Memory& statement);

  const MemoryIndex& index_;
  const absl::Time now_;
  std::map<int64_t, storage::Memory> changed_;
  std::set<MemoryPtr> taken_;
  std::map<int64_t, std::vector<MemoryPtr>> echoes_;
};

}  // namespace contextd
