#pragma once

#include <cstdint>

#include "absl/strings/string_view.h"

// What of a person's words is about them, and which requests that may bear on.
namespace contextd {

// In rising order.
enum class Worth : uint8_t {
  // Small talk, an impersonal question, a task of the moment, or code.
  kNone,
  // It may tell something of them.
  kRemark,
  // It tells of them, their people, plans or lists, or changes what they told.
  kOwn,
  // Health, safety, a standing wish.
  kLasting,
};

struct Telling {
  Worth worth = Worth::kNone;
  // It surely tells of its speaker, so it counts even inside a long text.
  bool sure = false;
  // All of it is about the person, and none about the project in hand.
  bool travels = false;
  // It may make no sense without the question before it.
  bool answers = false;
  bool opens_fiction = false;
};

Telling ReadTelling(absl::string_view words);

// Whether the best reply may depend on who asks. It is false for a script that is not understood.
bool IsPersonal(absl::string_view request);

// Whether it surely does not.
bool IsImpersonal(absl::string_view request);

}  // namespace contextd
