#include "memory/session/session.h"

#include <algorithm>

#include "memory/store/tables/users.h"

namespace contextd {
namespace {

// A message is held as it was stored, as it is sent, and as JSON.
constexpr size_t kCopies = 3;
constexpr size_t kBytesPerItem = 1800;

}  // namespace

WindowMessage::WindowMessage(storage::LogEntry stored)
    : entry(std::make_shared<storage::LogEntry>(std::move(stored))),
      bytes(kBytesPerItem + (kCopies * entry->ByteSizeLong())) {}

void Session::Adopt(storage::Checkpoint checkpoint, v1::EpochCause cause) {
  checkpoint.set_sequence(record.last_sequence());
  std::erase_if(history.window, [&](const WindowMessage& item) {
    return item.sequence() <= checkpoint.window().folded_through() && item.sequence() != checkpoint.window().pinned();
  });
  history.checkpoint = std::make_shared<storage::Checkpoint>(std::move(checkpoint));
  record.set_history_stamp(RandomStamp());
  changes.folded = true;
  AddCause(cause);
}

void Session::AddCause(v1::EpochCause cause) {
  if (std::ranges::count(record.frame().causes(), cause) == 0) record.mutable_frame()->add_causes(cause);
}

}  // namespace contextd
