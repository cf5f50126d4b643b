#pragma once

#include <set>
#include <string>

#include "absl/strings/string_view.h"
#include "base/call_context.h"
#include "contextd/storage/memory.pb.h"

namespace contextd {

// The groups that a caller is in, or that some knowledge is for. Case and spacing make no difference.
class Audiences {
 public:
  static constexpr const char* kEverybody = "public";

  // From a list with commas. An empty one is everybody.
  explicit Audiences(absl::string_view list = "");
  // Whether a document's metadata of that name lists them.
  static bool AreIn(absl::string_view key);
  // By its document's `audience`.
  static Audiences Of(const storage::Memory& chunk);

  // Those of the caller's key and, if that may name more, those in `named`. Everybody is in "public".
  template <typename... Lists>
  static Audiences OfCaller(const CallContext& call, const Lists&... named) {
    Audiences all;
    const auto add = [&](const std::string& each) { all.names_.merge(Audiences(each).names_); };
    std::ranges::for_each(call.audiences, add);
    if (call.may_name_audiences) (std::ranges::for_each(named, add), ...);
    return all;
  }

  bool Overlaps(const Audiences& others) const;
  const std::set<std::string>& names() const { return names_; }

 private:
  std::set<std::string> names_;
};

}  // namespace contextd
