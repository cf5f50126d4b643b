#include "memory/session/open_calls.h"

#include <algorithm>
#include <vector>

namespace contextd {
namespace {

// Beyond the newest reply's calls, a result is accepted for this many older unanswered ones.
constexpr size_t kOldCallsKept = 256;

}  // namespace

OpenCalls::OpenCalls(const storage::Session& record) {
  for (const storage::CallRef& call : record.open_calls()) Add(call);
}

void OpenCalls::Add(const storage::CallRef& call) {
  calls_[{call.id(), -call.sequence(), call.index()}] = call;
  ids_by_name_[{call.name(), -call.sequence(), call.index()}] = call.id();
}

std::optional<storage::CallRef> OpenCalls::Take(const v1::Message& result) {
  Key key = {result.tool_call_id(), -kNewest, 0};
  if (const auto named = ids_by_name_.lower_bound(key); result.name() == result.tool_call_id() &&
                                                        named != ids_by_name_.end() &&
                                                        std::get<0>(named->first) == result.name()) {
    key = {named->second, std::get<1>(named->first), std::get<2>(named->first)};
  }
  const auto found = calls_.lower_bound(key);
  if (found == calls_.end() || found->second.id() != std::get<0>(key)) return std::nullopt;
  ids_by_name_.erase({found->second.name(), -found->second.sequence(), found->second.index()});
  return std::move(calls_.extract(found).mapped());
}

void OpenCalls::SaveTo(storage::Session& record) const {
  std::vector<storage::CallRef> calls;
  for (const auto& [key, call] : calls_) {
    if (call.sequence() <= record.last_sequence()) calls.push_back(call);
  }
  std::ranges::sort(calls, {}, [](const storage::CallRef& call) { return std::pair(call.sequence(), call.index()); });
  const size_t old = std::ranges::count_if(
      calls, [&](const storage::CallRef& call) { return call.sequence() < record.last_speech(); });
  record.mutable_open_calls()->Assign(calls.begin() + (old - std::min(old, kOldCallsKept)), calls.end());
}

}  // namespace contextd
