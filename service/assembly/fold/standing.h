#pragma once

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
  Standing(const Session& session, const Model& model, int room);

  // Whether that message stays when those up to `folded_through` are folded.
  bool Stays(int64_t sequence, int64_t folded_through) const;

  // The last of the messages with which a proxy's client opens the conversation before anyone speaks, such as a
  // project's rules, or 0. They are sent as they are.
  int64_t opening() const { return opening_; }

  // What they take of the request's room.
  int tokens() const { return tokens_; }

 private:
  // A message stays until this one is folded.
  absl::flat_hash_map<int64_t, int64_t> until_;
  int64_t opening_ = 0;
  int tokens_ = 0;
};

}  // namespace contextd
