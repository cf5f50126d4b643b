#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "retrieval/index/hit.h"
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
  // A large index goes on counting their terms in rarities, until enough have gone to be worth a pass over it.
  void Remove(absl::Span<const int64_t> ids);
  // In order.
  std::vector<int64_t> Ids() const;

  // Every item that shares a term with `query`, in order of id.
  std::vector<Scored> Search(absl::Span<const WeightedTerm> query) const;
  // The items that hold a term, or none if there are more than `most`.
  std::vector<int64_t> Holders(Term term, size_t most) const;
  // The `count` best eligible items, best first. In a large index the work is bounded, so it looks only among the items
  // that hold the query's rarest terms.
  std::vector<Scored> Best(absl::Span<const WeightedTerm> query, size_t count, Eligible eligible) const;
  // The share of Match::coverage that each of these distinct terms would have in a query.
  std::vector<float> Shares(absl::Span<const Term> terms) const;
  // For each of `ids` in turn, what each term of `query` adds to its match.
  std::vector<Match> Explain(absl::Span<const WeightedTerm> query, absl::Span<const int64_t> ids) const;

  // For an index of a few items out of many: the counts of all of them, by which rarity is judged.
  struct Census {
    size_t items = 0;
    absl::flat_hash_map<Term, size_t> holders;
  } census;

  size_t bytes() const {
    return (postings_.capacity() * 40) + (posting_count_ * 5) + (slots_.capacity() * sizeof(Item));
  }

 private:
  // An item's slot, above the number of times that it holds the term.
  using Posting = uint32_t;
  struct Item {
    int64_t id = 0;
    uint32_t length = 0;
    bool removed = false;
  };
  // A term of a query.
  struct Weighed {
    absl::Span<const Posting> postings;
    float rarity = 0;
    float coverage = 0;
  };

  std::vector<Weighed> Weigh(absl::Span<const WeightedTerm> query) const;
  Match MatchOf(const Weighed& term, Posting posting) const;
  // Items that hold the rarest terms, scored by all of them.
  std::vector<Scored> Shortlist(std::vector<Weighed> terms, size_t count) const;
  // The number of slots if it has none.
  size_t SlotOf(int64_t id) const;
  void DropRemoved();

  absl::flat_hash_map<Term, absl::InlinedVector<Posting, 4>> postings_;  // Each in order.
  std::vector<Item> slots_;                                              // In order of id.
  size_t posting_count_ = 0;
  int unseen_items_;
  size_t items_ = 0;
  size_t total_length_ = 0;
};

}  // namespace contextd
