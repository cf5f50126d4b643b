#pragma once

#include "memory/session/session.h"

// Decides what a session asks of the chat server. The jobs are stored with the session's other changes.
namespace contextd {

// A model is asked for the next fold's summary once the history slot is this full.
inline constexpr double kSummariseFrom = 0.7;

// Asks for a summary of whatever has been folded without one and, once in an epoch as the history slot fills, of the
// raw messages, so that it is there when the fold comes. Does nothing unless the frame's setting drafts summaries.
SessionEdit RequestSummaries(double fullness, const Session& session);

// Asks for the facts in what the user has said since the last time.
SessionEdit RequestFacts(const Session& session);

}  // namespace contextd
