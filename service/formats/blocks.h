#pragma once

#include "service/formats/model.h"
#include "service/formats/params.h"

// What must be known of the blocks and calls that contextd keeps without interpreting them.
namespace contextd {

// Whether it carries or names a file, such as a PDF or a recording, rather than text.
bool IsMedia(const Json& block);
bool IsMedia(const v1::OpaquePart& part);

// Whether all of it is known to be conversation: words, attachments, reasoning, calls and their results. Anything else
// may hold state, as a provider's compaction or a change of tools does.
bool IsConversation(const v1::Message& message);

// Whether it has a provider's summary of all that came before it.
bool HoldsCompaction(const v1::Message& message);

// Whether it means nothing outside a tool's result.
bool BelongsInResult(const v1::OpaquePart& part);

// Whether it stands for an item that only the provider holds.
bool IsReference(const v1::OpaquePart& part);

// Whether the provider's own tool began its work in an earlier reply, without which this one is refused.
bool LeansOnEarlier(const v1::Message& reply);
// Whether that is so, or the provider's tool waits for this reply's calls.
bool SpansReplies(const v1::Message& reply);

// Whether a request may end with this reply, for the model to go on from there.
bool IsContinued(const v1::Message& reply, const Model& model, const Params& params);
// Whether the model would take this reply as the start of its own.
bool CanPrefill(const v1::Message& reply, const Model& model, const Params& params);

// Whether a call that is not a function's can go in its own kind with this result. Otherwise both go as a function's.
bool StaysInKind(const v1::ToolCall& call, const v1::Message& result, const Model& model);
// Gives the result the kind of `call`, or a function's if that is null.
void MatchKind(const v1::ToolCall* call, v1::Message& result);
// Whether the result's kind has no place for a marker or for shortened text.
bool IsRigid(const v1::Message& result);

}  // namespace contextd
