#pragma once

#include "memory/long_term/audiences.h"
#include "memory/long_term/long_term.h"
#include "service/assembly/slots/retrieved.h"
#include "service/engine/choose/chooser.h"
#include "service/engine/choose/shown.h"

namespace contextd {

// One assembly's searches of the long-term tier.
class Retriever {
 public:
  Retriever(const Chooser& chooser, const Session& session, LongTerm& long_term, absl::Time now)
      : call_(chooser.call),
        request_(chooser.input.request),
        agent_(chooser.input.agent),
        options_(agent_.settings().retrieval()),
        session_(session),
        long_term_(long_term),
        store_(chooser.store),
        now_(now) {}

  // Runs the question through the intent gate and the user's memories, leaving out what the request already shows.
  absl::StatusOr<Recall> Remember(const Question& question, const Draft& draft);
  // The best chunks of the agent's collections that are on topic, best first.
  absl::StatusOr<std::vector<Recalled>> LookUp(const Question& question);
  absl::StatusOr<Meanings> MeaningsToFold() { return long_term_.MeaningsOf(call_, session_); }

 private:
  absl::StatusOr<std::vector<Recalled>> Search(const Scope& scope, MemoryQuery query);
  // Decides `recall`'s gate and tokens, and leaves in `ranked` what that lets through.
  void Gate(const Question& question, std::vector<Recalled>& ranked, Recall& recall) const;
  absl::Status SearchEpisodes(MemoryQuery query, int room, Recall& recall);
  absl::Status AddProfile(const Scope& scope, const MemoryFilter& unseen, Recall& recall);

  CallContext& call_;
  const v1::AssembleContextRequest& request_;
  const Agent& agent_;
  const v1::RetrievalOptions& options_;
  const Session& session_;
  LongTerm& long_term_;
  Store* const store_;
  const absl::Time now_;
  std::optional<Vector> vector_;
  // What LookUp found.
  std::vector<Recalled> chunks_;
};

// Those of the key and of the request. To filter by an audience is to be in it.
Audiences AudiencesOf(const CallContext& call, const v1::AssembleContextRequest& request);

// Takes out of the frame each block that quotes knowledge which has since changed, or is not for those audiences.
absl::StatusOr<FrameEdit> DropOutdatedKnowledge(Transaction& txn, const Session& session, const Audiences& audiences);

}  // namespace contextd
