#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "retrieval/text/terms.h"

namespace contextd {

struct WeightedTerm {
  Term term = 0;
  float weight = 1;
};

// What a request is searched by.
struct Question {
  // Each term once. Those that only the context has weigh less.
  std::vector<WeightedTerm> Terms(Grain grain = Grain::kWords) const;
  std::string Joined() const { return context.empty() ? text : context + "\n" + text; }

  std::string text;
  // What a follow-up leans on, or empty.
  std::string context;
  // More of the conversation. Its words help to rank, by this weight from 0 to 1, but are no part of any coverage.
  std::string background;
  float background_weight = 0;
};

// BM25 over terms. Const calls may run together; the owner keeps other calls apart.
class KeywordIndex {
 public:
  struct Match {
    float score = 0;
    // The share of the query that the item holds, each term weighted by its rarity.
    float coverage = 0;
  };

  // Rarity is judged as if there were `unseen_items` more that hold no term. Without them, a word that both of two
  // items hold looks as common as "the".
  explicit KeywordIndex(int unseen_items = 0) : unseen_items_(unseen_items) {}

  // Ids must rise.
  void Add(int64_t id, std::vector<Term> terms);
  // `terms` must be those it was added with.
  void Remove(int64_t id, std::vector<Term> terms);

  // Every item that shares a term with `query`.
  absl::flat_hash_map<int64_t, Match> Search(absl::Span<const WeightedTerm> query) const;
  // For each of `ids` in turn, what each term of `query` adds to its match.
  std::vector<Match> Explain(absl::Span<const WeightedTerm> query, absl::Span<const int64_t> ids) const;

  size_t bytes() const { return (postings_.capacity() * 48) + (total_length_ * sizeof(Posting)); }

 private:
  struct Posting {
    int64_t id;
    uint32_t count;
    uint32_t length;  // Of the item.
  };

  // Calls `each` with a term's position, its postings, and a function from a posting to its Match.
  template <typename Each>
  void ForEachTerm(absl::Span<const WeightedTerm> query, Each each) const;

  absl::flat_hash_map<Term, std::vector<Posting>> postings_;  // Each in order of id.
  int unseen_items_;
  size_t items_ = 0;
  size_t total_length_ = 0;
};

}  // namespace contextd
