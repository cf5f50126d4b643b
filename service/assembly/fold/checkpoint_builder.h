#pragma once

#include "contextd/v1/session.pb.h"
#include "memory/summary/record.h"
#include "service/assembly/fold/standing.h"
#include "service/assembly/render/units.h"

namespace contextd {

// What a fold goes by. It borrows what is not a number.
struct FoldSetting {
  // The history slot's allowance.
  int slot = 0;
  const v1::HistoryOptions& options;
  const Model& model;
  // See Standing.
  int standing_room = std::numeric_limits<int>::max();
  int most = std::numeric_limits<int>::max();
  // The most that history may hold, where `slot` is only what a fold aims at.
  int limit = std::numeric_limits<int>::max();
  Meanings meanings;
  // The first message that a proxy's client still sends.
  int64_t first = 1;
};

// What the two kinds of fold share: given how many units go, it makes the checkpoint that results.
class CheckpointBuilder {
 public:
  struct Folded {
    storage::Checkpoint checkpoint;
    // The notes that move to long-term memory.
    std::vector<std::string> aged;
    // Those whose summaries it has taken in, or that have no more to give.
    std::vector<Job> spent;
    // Of the digest, as a message.
    int tokens = 0;
  };

  // The message numbered `pinned` stays even if what follows it goes. 0 pins none.
  CheckpointBuilder(const Session& session, int64_t pinned, const FoldSetting& setting);

  // The window's units that the fold decides on, oldest first. In a client's own body, system messages and all that
  // follows the newest reply are not among them.
  const std::vector<Unit>& units() const { return units_; }
  const Standing& standing() const { return standing_; }
  const Recorder& recorder() const { return recorder_; }
  // See Recorder::WholeTokens.
  int WholeTokens() const;

  // What the digest would take of `room`, if the first `count` units were folded.
  int Measure(size_t count, const RecordRoom& room) const;
  // Folds the first `count` units. `room` is for the digest. `given` is the caller's summary of them.
  Folded Build(size_t count, int room, const v1::Summary* given = nullptr) const;
  // The edit that makes it the session's checkpoint.
  SessionEdit Finish(Folded folded) const;

 private:
  // All but the record's lines.
  Folded Begin(size_t count, const v1::Summary* given) const;
  Allowances Allowed() const;
  int Write(RecordRoom room, storage::Checkpoint& checkpoint) const;

  const Session& session_;
  const FoldSetting setting_;
  const int64_t pinned_;
  const Recorder recorder_;
  const Standing standing_;
  std::vector<Unit> units_;
};

}  // namespace contextd
