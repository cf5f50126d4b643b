#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "contextd/storage/digest.pb.h"
#include "contextd/storage/log.pb.h"

namespace contextd {

// The order in which notes give way. Prohibitions, open todos and exact values are what summaries usually lose, so
// they go last; prose goes first.
namespace worth {
inline constexpr int kFirmRule = 100;
inline constexpr int kGiven = 95;  // Written by the caller.
inline constexpr int kSoftRule = 90;
inline constexpr int kUserTodo = 85;
inline constexpr int kStated = 80;
inline constexpr int kArgument = 70;  // What the agent passed to a tool once, it tends to pass again.
inline constexpr int kUserMention = 65;
inline constexpr int kIdentifier = 60;
inline constexpr int kGoal = 56;
inline constexpr int kPutBack = 55;  // It has a figure that a model's summary dropped.
inline constexpr int kAssistantMention = 54;
inline constexpr int kUserDecision = 50;
inline constexpr int kAssistantTodo = 48;
inline constexpr int kDrafted = 45;  // A model's conclusion.
inline constexpr int kField = 40;
inline constexpr int kAssistantDecision = 35;
inline constexpr int kConclusion = 30;
inline constexpr int kListed = 25;  // One of many in a list.
inline constexpr int kRemark = 15;
}  // namespace worth

// What one message has to offer a digest.
struct Notes {
  void Add(storage::NoteKind kind, int worth, absl::string_view text, absl::string_view key = {});

  int64_t sequence = 0;
  bool do_not_remember = false;
  std::vector<storage::Note> notes;
  // Sentences that report something as finished. They close todos.
  std::vector<std::string> completions;
};

// Whether the note was taken from this message, or written from a run that includes it.
inline bool IsFrom(int64_t sequence, const storage::Note& note) {
  return sequence == note.sequence() ||
         (note.first_sequence() > 0 && sequence >= note.first_sequence() && sequence < note.sequence());
}

// Extractive, in English and Chinese. Reads the first 64 KB of a message's text.
Notes TakeNotes(const storage::LogEntry& entry);

}  // namespace contextd
