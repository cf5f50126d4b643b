#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "memory/rows.h"

namespace contextd {

// The calls of a session that a result may still answer.
class OpenCalls {
 public:
  explicit OpenCalls(const storage::Session& record);

  void Add(const storage::CallRef& call);
  // Takes the first call with the result's id from the newest message that has one. A Gemini result may have only its
  // tool's name.
  std::optional<storage::CallRef> Take(const v1::Message& result);
  void SaveTo(storage::Session& record) const;

 private:
  // An id or a name, then minus the message's sequence number, then the call's place in it.
  using Key = std::tuple<std::string, int64_t, int>;
  std::map<Key, storage::CallRef> calls_;
  std::map<Key, std::string> ids_by_name_;
};

}  // namespace contextd
