#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "contextd/storage/log.pb.h"

namespace contextd {

// Not every message in the user role is a person's. Harnesses send reminders, notices and command output in it.

inline bool IsFromHarness(const v1::Message& message) { return message.author() == v1::AUTHOR_HARNESS; }
inline bool IsFromPerson(const v1::Message& message) {
  return message.role() == v1::ROLE_USER && !IsFromHarness(message);
}

// Marks a session's newest entry as a harness's, if its structure shows that and the caller has not said otherwise.
// `next` is the message that came with it and follows it, or null. Call it for every entry in order, since `manner`
// holds what the earlier ones have shown.
void InferAuthor(const v1::Message* next, storage::Manner& manner, storage::LogEntry& entry);

// Makes `manner` that of a session which ends in this entry.
void NoteLastEntry(const storage::LogEntry& entry, storage::Manner& manner);

// The part of `text`, which is the user message's, that a person typed. It is empty if a harness wrote it all.
absl::string_view TypedPart(absl::string_view text, const v1::Message& message);

// A tool's result without the notices that a harness has put after it.
absl::string_view WithoutTrailingNotices(absl::string_view result);

// Whether `text` opens with a tag for a program's output, or for a finished job's.
bool IsTaggedOutput(absl::string_view text);
bool IsTaggedReport(absl::string_view text);

// The command in a reply's shell block, which is how an agent without tools runs one. Empty unless there is just one.
std::string CommandIn(const v1::Message& reply);

// Whether it is a harness's order to summarise the conversation, or the summary with which it goes on. Both are long,
// have the conversation itself for their subject, and have no speaker.
bool IsAboutCompaction(const v1::Message& message);

// The folder that a harness says it works in, or "".
std::string WorkingDirectoryIn(const v1::Message& message);

}  // namespace contextd
