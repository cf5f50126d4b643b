#include "memory/summary/vital.h"

#include "absl/container/flat_hash_set.h"
#include "memory/summary/quote/outcome.h"
#include "memory/summary/todo_items.h"

namespace contextd {
namespace {

// Older failures have most often been mended, by a command that is not quite the same.
constexpr int kNewestFailures = 3;

// A search that finds nothing fails too, and prints nothing.
bool ReportsFailure(const Line& line) {
  if (line.failed()) return line.outcome() != kEmptyOutcome;
  return line.command() && line.ends_in_failure();
}

}  // namespace

std::vector<size_t> VitalLines(const LineList& lines) {
  std::vector<size_t> vital;
  if (std::ranges::none_of(lines, WorksOnFiles)) return vital;
  for (const TodoItem& item : FindTodoItems(lines)) {
    if (!item.finished) vital.insert(vital.end(), {item.created, item.updated});
  }
  absl::flat_hash_set<absl::string_view> files;
  absl::flat_hash_set<absl::string_view> calls;
  int failures = 0;
  int lists = 0;
  for (size_t i = lines.size(); i-- > 0;) {
    const Line& line = lines[i];
    if (!IsCall(line)) continue;
    bool last_change = false;
    for (const std::string& file : line.changed_files()) last_change |= files.insert(file).second;
    const bool last_try = calls.insert(line.text()).second;
    const bool failure = last_try && ReportsFailure(line) && ++failures <= kNewestFailures;
    if (last_change || failure || (line.todo_list() && ++lists == 1)) vital.push_back(i);
  }
  return vital;
}

}  // namespace contextd
