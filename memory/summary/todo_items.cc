#include "memory/summary/todo_items.h"

#include "absl/container/flat_hash_map.h"
#include "re2/re2.h"
#include "retrieval/text/cues.h"

namespace contextd {
namespace {

bool IsOnTodoItem(const Line& line) {
  static const LazyRE2 kTool = {"(?i)to_?do|task"};
  return IsCall(line) && line.changes() && !line.failed() && RE2::PartialMatch(line.speaker(), *kTool);
}

// The id and the state that a call sets. False if it is not such a call.
bool ReadUpdate(const Line& line, std::string& id, std::string& state) {
  static const LazyRE2 kId = {R"((?i)(?:^|, )\w*id: ([\w-]+))"};
  static const LazyRE2 kState = {R"((?i)(?:^|, )(?:status|state): ([\w -]+))"};
  return IsOnTodoItem(line) && RE2::PartialMatch(line.text(), *kId, &id) &&
         RE2::PartialMatch(line.text(), *kState, &state);
}

}  // namespace

std::vector<TodoItem> FindTodoItems(const LineList& lines) {
  static const LazyRE2 kNewId = {R"((?:#|\bid: )([\w-]+))"};
  std::vector<TodoItem> items;
  absl::flat_hash_map<std::string, size_t> by_id;
  for (size_t at = 0; at < lines.size(); ++at) {
    std::string id;
    if (std::string state; ReadUpdate(lines[at], id, state)) {
      if (const auto item = by_id.find(id); item != by_id.end()) {
        items[item->second].updated = at;
        items[item->second].finished = HasCue(state, Cue::kFinished);
      }
    } else if (id.empty() && IsOnTodoItem(lines[at]) && RE2::PartialMatch(lines[at].outcome(), *kNewId, &id)) {
      by_id[id] = items.size();
      items.push_back({at, at});
    }
  }
  return items;
}

void LinkTodoItems(LineList& lines) {
  // An agent whose work is tasks, and not files, must keep what it did to them.
  if (std::ranges::none_of(lines, WorksOnFiles)) return;
  for (Line& line : lines) {
    std::string id;
    if (std::string state; ReadUpdate(line, id, state)) line.set_form(storage::FORM_REMARK);
  }
  for (const TodoItem& item : FindTodoItems(lines)) {
    AddNeed(lines[item.updated], lines[item.created]);
    if (item.finished) lines[item.created].set_form(storage::FORM_REMARK);
  }
}

}  // namespace contextd
