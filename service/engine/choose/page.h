#pragma once

#include <vector>

#include "memory/long_term/long_term.h"
#include "memory/store/tables/members.h"
#include "service/assembly/slots/retrieved.h"

namespace contextd {

// Chooses what one turn adds of the person's page, which in a shared space has the team's lines too.
class PageChooser {
 public:
  // `query` says what the session may recall. It borrows the rest.
  static absl::StatusOr<PageChooser> Create(CallContext& call, Store& store, LongTerm& long_term, const Draft& draft,
                                            const MemoryQuery& query);

  // Whether the session has a page, and whether all of it is or can be in view.
  bool in_place() const { return in_place_; }
  bool whole() const { return whole_; }

  // Gives `recall` the lines to add, and takes them out of its memories. `vector` is the question's, once it is known.
  absl::Status Place(std::optional<Vector>& vector, Recall& recall) const;
  // Adds what teammates have said on the question's subject.
  absl::Status SearchTeam(std::optional<Vector>& vector, std::vector<Recalled>& found) const;

 private:
  PageChooser(CallContext& call, LongTerm& long_term, const Draft& draft)
      : call_(call), long_term_(long_term), draft_(draft) {}

  // One user's part of the page.
  struct Part {
    Scope scope;
    MemoryQuery query;
    std::optional<Membership> member;
  };
  static void Append(const Part& part, std::vector<Recalled> lines, std::vector<Recalled>& all);
  std::vector<MemoryPtr> Fit(const std::vector<Recalled>& lines, int room, int chosen_from) const;

  CallContext& call_;
  LongTerm& long_term_;
  const Draft& draft_;
  std::vector<Part> parts_;
  std::vector<MemoryPtr> unseen_;
  int total_ = 0;
  bool in_place_ = false;
  bool whole_ = true;
};

}  // namespace contextd
