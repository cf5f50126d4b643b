#pragma once

#include "service/formats/model.h"

// Which of a reply's reasoning, signatures and ids go back to the provider that made them.
namespace contextd {

// Whether the part is signed or encrypted reasoning that the model reads.
bool TakesReasoning(const v1::OpaquePart& part, const Model& model);

// Whether the message holds signed or encrypted reasoning that the model reads.
bool HasReasoning(const v1::Message& message, const Model& model);

// False if a reasoning item would be sent without the item that it belongs to.
bool IsReasoningAttached(const v1::Message& reply, const Model& model);

// False if one of its calls must keep its id, and so the reasoning before it.
bool CanDropReasoning(const v1::Message& reply);

// Adds the visible reasoning of `source`, if the model takes that.
void AddPlainReasoning(const v1::Message& source, const Model& model, v1::Message& reply);

// Removes the reasoning, with all that the provider refuses without it. `keep_signatures` spares those of calls.
void DropReasoning(bool keep_signatures, const Model& model, v1::Message& reply);

// Removes the further members that another provider made.
void DropForeignExtras(const Model& model, v1::Message& message);

}  // namespace contextd
