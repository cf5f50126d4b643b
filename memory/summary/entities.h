#pragma once

#include "absl/strings/string_view.h"
#include "memory/summary/notes.h"

// Finds the exact values that a conversation turns on.
namespace contextd {

// Stated values ("my order id is 12345"), then names, figures, dates and identifiers.
void NoteEntities(absl::string_view sentence, bool from_user, Notes& notes);

// The short fields of a tool's arguments or result; for a short text that is not JSON, its entities.
void NoteFields(absl::string_view text, Notes& notes);

}  // namespace contextd
