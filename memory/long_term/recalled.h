#pragma once

#include <memory>

#include "absl/strings/str_cat.h"
#include "contextd/storage/memory.pb.h"
#include "retrieval/index/fusion.h"

namespace contextd {

using MemoryPtr = std::shared_ptr<const storage::Memory>;

// Whether it has a place in a conversation: it is something that was said, or a call's outcome.
inline bool IsTurn(const storage::Memory& memory) {
  return memory.kind() == storage::MEMORY_KIND_TURN || memory.kind() == storage::MEMORY_KIND_OUTCOME;
}

inline bool IsPersons(const storage::Memory& memory) {
  return memory.kind() == storage::MEMORY_KIND_TURN && memory.speaker() != "assistant" && !memory.by_assistant();
}

// Sorts memories in the order they were said.
inline std::pair<int64_t, int64_t> OrderOf(const storage::Memory& memory) {
  return {memory.time(), memory.place() > 0 ? memory.place() : memory.id()};
}

// The same for two memories of which one need not be sent. A figure may count again on another day, as an expense does.
inline std::string RepeatKey(const storage::Memory& memory) {
  constexpr int64_t kMicrosPerDay = 86'400'000'000;
  const bool counts = memory.text().find_first_of("0123456789") != std::string::npos;
  return absl::StrCat(memory.speaker(), ":", counts ? memory.time() / kMicrosPerDay : 0, ":", memory.text());
}

// A memory that a search found.
struct Recalled : Hit {
  MemoryPtr memory;
  bool by_named_speaker = false;
  bool in_period = false;
  // How much nearer it is than an unrelated request comes to this user's memories by chance. 1 is for equal texts.
  // Unset unless both have a vector.
  std::optional<float> margin;
  // A person said it of themselves, and it bears on the request.
  bool bears = false;
  // It is a line of the person's page.
  bool on_page = false;
  // It is never sent without these: the question or the frame that it needs, and later statements that may correct it.
  std::vector<MemoryPtr> companions;
};

}  // namespace contextd
