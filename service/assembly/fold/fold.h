#pragma once

#include "memory/summary/link.h"
#include "memory/summary/subjects.h"
#include "service/assembly/render/conversation.h"

// History only grows until it overflows. Then one fold frees a large part of the slot, so that the prefix holds still,
// and the provider's cache hits, for many calls more.
namespace contextd {

// How full history is, against the tightest of its limits. Above 1, a fold is due.
double Fullness(const Conversation& conversation, int limit, const v1::HistoryOptions& options);

struct FoldRoom {
  // The tokens that the history slot may hold.
  int limit = 0;
  // The tokens that come before it.
  int prefix = 0;
  // What to keep beside the newest exchange and what was given or concluded, where that is not about half of `limit`.
  std::optional<int> kept;
  // What max_input leaves for history and for the messages that outlast a fold. See Standing.
  int most = 0;

  // The slot of which the fold keeps about half.
  int slot() const { return kept ? std::min(limit, 2 * *kept) : limit; }
};

struct FoldResult {
  SessionEdit edit;
  // Even the newest exchange of the live turn had to go.
  bool lost_newest_exchange = false;
};

// Brings the history slot within its limit, whatever that is, and usually to about half of it. Keeps, in order of
// worth: the newest tool exchanges, whole; the record; the text of files; the newest turns, with their results masked.
FoldResult Fold(const Session& session, const FoldRoom& room, const AssemblyInput& input, Meanings meanings = {});

// A client that trims its history may never fill the slot. Once it has dropped enough, this folds just that, so that
// the window does not grow. No request changes.
SessionEdit FoldWhatIsDropped(const Session& session, const AssemblyInput& input);

}  // namespace contextd
