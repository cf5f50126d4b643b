#include "memory/session/session.h"

#include <algorithm>

#include "base/fingerprint.h"
#include "base/unicode.h"

namespace contextd {
namespace {

// A message is held as it was stored, as it is sent, and as JSON.
constexpr size_t kCopies = 3;
constexpr size_t kBytesPerItem = 1800;
constexpr size_t kLongestStem = 200;

}  // namespace

absl::string_view StemOf(absl::string_view session) {
  return Prefix(session.substr(0, session.find('~')), kLongestStem);
}

WindowMessage::WindowMessage(storage::LogEntry stored)
    : entry(std::make_shared<storage::LogEntry>(std::move(stored))),
      bytes(kBytesPerItem + (kCopies * entry->ByteSizeLong())) {}

std::vector<const storage::LogEntry*> EntriesOf(const std::vector<WindowMessage>& window) {
  std::vector<const storage::LogEntry*> entries;
  entries.reserve(window.size());
  for (const WindowMessage& item : window) entries.push_back(item.entry.get());
  return entries;
}

bool IsRaw(int64_t sequence, const storage::Window& window) {
  return sequence > window.folded_through() || sequence == window.pinned() ||
         std::ranges::binary_search(window.standing(), sequence);
}

bool Session::Has(const std::string& session, int64_t sequence) const {
  return session == key.session ||
         (record.has_parent() && sequence <= record.parent().sequence() && StemOf(session) == StemOf(key.session));
}

bool Session::HasRetracted(const std::string& session, int64_t sequence) const {
  if (session != key.session)
    return record.has_parent() && StemOf(session) == StemOf(key.session) && !Has(session, sequence);
  const auto takes_it_back = [&](const Revision& each) { return each.retracted && each.sequence == sequence; };
  return sequence > changes.rewound_to.value_or(kNewest) || std::ranges::any_of(changes.revisions, takes_it_back);
}

void Session::Apply(FrameEdit edit) {
  if (edit.ChangesMessages(frame())) ++revision;
  ApplyFrameEdit(std::move(edit), *record.mutable_frame());
}

void Session::Apply(SessionEdit edit) {
  Apply(std::move(edit.frame));
  std::ranges::move(edit.memories, std::back_inserter(changes.memories));
  std::ranges::move(edit.new_jobs, std::back_inserter(changes.new_jobs));
  std::ranges::move(edit.spent_jobs, std::back_inserter(changes.spent_jobs));
  if (!edit.checkpoint) return;

  edit.checkpoint->set_sequence(record.last_sequence());
  const storage::Window& window = edit.checkpoint->window();
  std::erase_if(history.window, [&](const WindowMessage& item) { return !IsRaw(item.sequence(), window); });
  history.checkpoint = std::make_shared<storage::Checkpoint>(*std::move(edit.checkpoint));
  record.set_history_stamp(RandomStamp());
  changes.folded = true;
  ++revision;
}

}  // namespace contextd
