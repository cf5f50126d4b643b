#pragma once

#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "memory/long_term/recalled.h"
#include "retrieval/meaning/personal.h"

namespace contextd {

class MemoryIndex;
struct MemoryQuery;

// Lines of a person's page, newest first.
struct PageLines {
  std::vector<Recalled> lines;
  // No line that the query accepts was left out.
  bool whole = true;
  // Of the whole page, in every scope.
  size_t total = 0;
};

// What a person has said of themselves, the facts that were stated of them, and what was done for them. It is part of a
// MemoryIndex, which each call is given. The work of a call does not grow with the page.
class PersonsPage {
 public:
  // After the index has it.
  void Add(const MemoryPtr& memory, const MemoryIndex& index);
  void Remove(const storage::Memory& memory);

  bool Has(int64_t id) const { return lines_.contains(id); }
  // Whether it is recalled beyond its scope.
  bool Travels(int64_t id) const;
  // The opening of the fiction that it is part of, or null.
  MemoryPtr FrameOf(const storage::Memory& memory) const;

  // Whether it opens one or is part of one.
  bool IsFiction(const storage::Memory& memory) const {
    return FrameOf(memory) || fictions_.contains({memory.source(), memory.sequence()});
  }

  // As many as take about `tokens`.
  PageLines Newest(const MemoryQuery& query, int tokens, const MemoryIndex& index) const;

  // For a page that is too large: what lasts, then `subjects` with what was said of them later, then the newest.
  std::vector<Recalled> Select(const MemoryQuery& query, int tokens, const std::vector<Recalled>& subjects,
                               const MemoryIndex& index) const;

 private:
  struct Entry {
    MemoryPtr memory;
    Telling telling;
  };

  // With the question or the frame that it needs.
  Recalled LineOf(const Entry& entry, const MemoryQuery& query, const MemoryIndex& index) const;
  // False once they take over `tokens`, or too many have been looked at.
  bool Gather(const MemoryQuery& query, Worth least, int tokens, const MemoryIndex& index,
              std::vector<Recalled>& lines) const;

  void Put(const MemoryPtr& memory, Telling telling);
  void Erase(const storage::Memory& memory);

  absl::flat_hash_map<int64_t, Entry> lines_;
  // Their ids, newest first.
  absl::btree_set<std::pair<std::pair<int64_t, int64_t>, int64_t>, std::greater<>> order_;
  // By session and message.
  absl::btree_map<std::pair<std::string, int64_t>, MemoryPtr> fictions_;
};

// Without a tokenizer.
int RoughTokens(const storage::Memory& memory);

}  // namespace contextd
