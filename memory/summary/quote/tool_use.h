#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "contextd/storage/frame.pb.h"

namespace contextd {

using DeclaredTools = google::protobuf::RepeatedPtrField<storage::DeclaredTool>;

// What a call does, as the structure of its arguments shows or as the agent declares. It points into the arguments.
struct ToolUse {
  // The arguments that name a file.
  std::vector<const Json*> paths;
  // The argument that holds a patch, a shell command or a todo list, if any does.
  const Json* patch = nullptr;
  const Json* command = nullptr;
  const Json* todos = nullptr;
  // The files whose text its result holds, and those that it changes if it succeeds.
  std::vector<std::string> read;
  std::vector<std::string> changed;
  // It has a pattern or a query, or is a command that only lists, searches or prints.
  bool searches = false;
};

// What the agent says of a tool, which may be nothing.
const storage::DeclaredTool& Declaration(const std::string& tool, const DeclaredTools& declared);

// Whether it is known to change nothing: as it was declared, or else by its name.
bool OnlyReads(const std::string& tool, const DeclaredTools& declared);

ToolUse FindToolUse(const std::string& tool, const Json& arguments, const DeclaredTools& declared);

// Whether a string is too long, or has too many lines, to identify a call by.
bool IsBulky(const Json& value);

// The command, which may be given as an array of words, as one text.
std::string CommandLine(const Json& command);

// The text that a call puts into its files. Of a patch, that is each hunk as it stands afterwards.
std::string WrittenText(const ToolUse& use, const Json& arguments);

// The lines of a patch that name its files. Other text has none.
std::vector<absl::string_view> PatchHeaders(absl::string_view text);

// A todo item's text, or null, and its state, which may be empty.
const Json* TextOfTodo(const Json& item);
std::string StateOfTodo(const Json& item);

// Whether two paths may name one file, as a relative one and an absolute one do.
bool IsSameFile(absl::string_view a, absl::string_view b);

}  // namespace contextd
