#pragma once

#include <algorithm>

namespace contextd {

// std::erase_if, for protobuf's repeated fields. Returns whether it erased any.
template <typename Field, typename Predicate>
bool EraseIf(Field& field, Predicate predicate) {
  const int before = field.size();
  field.erase(std::remove_if(field.begin(), field.end(), predicate), field.end());
  return field.size() < before;
}

}  // namespace contextd
