#pragma once

#include "memory/summary/quote/quote.h"
#include "memory/summary/subjects.h"

// What the rest of the conversation shows about a line. These are measures, to which score.cc gives points.
namespace contextd {

// Notes in each record whether one of these later messages used its id, and removes a record that has a newer version.
// These notes last, since the messages will not be seen again.
void NoteUses(Entries entries, LineList& lines);

struct Signs {
  // The share of a person's words that are in many other lines of theirs.
  float common_words = 0;
  // The share of its words that no earlier line of a person's has, or for the assistant's, no earlier line at all. It
  // finds names in a script that has no capitals.
  float new_words = 0;
  // The figures and names, or for a part of a result the ids, that it is the first to hold.
  int new_values = 0;
  // The person's next message uses words that it brought into the conversation.
  bool taken_up = false;
  // As in Line, but the parts of one object share in the use of its id.
  bool mentioned = false;
  bool passed_on = false;
  // A row of its list was used in a call, so the others are what was passed over.
  bool list_was_used = false;
  // A later line says the same, and this one neither changed nor answered anything.
  bool repeated = false;
};

std::vector<Signs> SignsOf(const LineList& lines, const Subjects& subjects);

}  // namespace contextd
