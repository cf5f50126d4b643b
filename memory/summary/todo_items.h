#pragma once

#include <vector>

#include "memory/summary/line.h"

namespace contextd {

// Some agents keep their todo list an item at a time: one call creates an item, and later calls set its state by its
// id.
struct TodoItem {
  // The places of the call that created it, and of the newest that set its state. The two are equal if none did.
  size_t created = 0;
  size_t updated = 0;
  bool finished = false;
};

std::vector<TodoItem> FindTodoItems(const LineList& lines);

// Ties each item to its newest state, and makes remarks of the lines that are about a finished item or a state.
void LinkTodoItems(LineList& lines);

}  // namespace contextd
