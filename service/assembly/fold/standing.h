#pragma once

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "memory/session/session.h"
#include "service/formats/model.h"

namespace contextd {

// Only conversation is folded. This finds the window's messages that keep their place however old they are: each unit
// that has something else in it, and those that the provider would refuse it without.
class Standing {
 public:
  // A request that contextd writes must fit, so there only the newest stay, within `room` tokens. Under a fixed profile
  // a system message of plain text is folded, since it goes as a user's block.
  // Documents stay too if the agent keeps what was given, and are cut only if they pass `most` tokens with the rest.
  // Those before message `first` do not.
  Standing(const Session& session, const Model& model, int room, int most, int64_t first);

  // Whether that message stays when those up to `folded_through` are folded.
  bool Stays(int64_t sequence, int64_t folded_through) const;

  // The last of the messages with which a proxy's client opens the conversation before anyone speaks, such as a
  // project's rules, or 0. They are sent as they are.
  int64_t opening() const { return opening_; }

  // In rising order, with the cut of each, which is empty for one that stays whole.
  const absl::btree_map<int64_t, storage::Cut>& documents() const { return documents_; }

  // Whether some had no room at all.
  bool lacks_documents() const { return lacks_documents_; }

  // What they take of the request's room.
  int tokens() const { return tokens_; }

 private:
  void AddDocuments(const Session& session, const Model& model, int most, int64_t first);

  absl::btree_map<int64_t, storage::Cut> documents_;
  // A message stays until this one is folded.
  absl::flat_hash_map<int64_t, int64_t> until_;
  int64_t opening_ = 0;
  int tokens_ = 0;
  bool lacks_documents_ = false;
};

}  // namespace contextd
