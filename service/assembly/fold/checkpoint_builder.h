#pragma once

#include <vector>

#include "contextd/v1/session.pb.h"
#include "memory/summary/digest_text.h"
#include "memory/summary/notes.h"
#include "service/assembly/render/units.h"

namespace contextd {

// What the two kinds of fold share: given how many units go, it makes the checkpoint that results.
class CheckpointBuilder {
 public:
  struct Folded {
    storage::Checkpoint checkpoint;
    std::vector<storage::Summary> aged;
    // Those whose summaries it has taken in, or that have no more to give.
    std::vector<Job> spent;
    // Of the digest, as a message.
    int tokens = 0;
  };

  // The message numbered `pinned` stays even if what follows it goes. 0 pins none.
  CheckpointBuilder(const Session& session, int64_t pinned, const v1::HistoryOptions& options, const Model& model);

  // The window's units but for the pinned one, oldest first.
  const std::vector<Unit>& units() const { return units_; }

  // Folds the first `count` units. `room` is for the digest. `given` replaces the extracted summary.
  Folded Build(size_t count, int room, absl::string_view raw_text, const v1::Summary* given = nullptr) const;

  // The edit that makes it the session's checkpoint.
  SessionEdit Finish(Folded folded) const;

 private:
  const Session& session_;
  const v1::HistoryOptions& options_;
  const Model& model_;
  int64_t pinned_ = 0;
  std::vector<Unit> units_;
  std::vector<Notes> notes_;  // For each message of `units_`.
};

}  // namespace contextd
