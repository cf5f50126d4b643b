#pragma once

#include "memory/summary/line.h"

namespace contextd {

// Lines `start` to `end` are a person's message of about `tokens`. If it answers the reply before it, as "no", "the
// second one" or "行" do, this ties it to the question or the option that it answers.
void LinkAnswer(int tokens, size_t start, size_t end, LineList& lines);

// Ties each brief reply from `first_new` on, such as "It is 58 yuan", to the question that it answers.
void LinkBriefReplies(size_t first_new, LineList& lines);

}  // namespace contextd
