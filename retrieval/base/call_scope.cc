#include "retrieval/base/call_scope.h"

#include <utility>

namespace contextd {
namespace {

thread_local CallScope* current = nullptr;

}  // namespace

CallScope::CallScope(absl::Time deadline, std::function<bool()> cancelled)
    : deadline_(deadline), cancelled_(std::move(cancelled)), outer_(std::exchange(current, this)) {}

CallScope::~CallScope() { current = outer_; }

CallScope* CallScope::Current() { return current; }

}  // namespace contextd
