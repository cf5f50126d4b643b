#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"

namespace contextd {

// What a request to forget is about, as far as its own words tell.
struct Forgetting {
  enum class Extent : uint8_t { kSubject, kWhatComesNext, kConversation, kEverything };

  Extent extent = Extent::kSubject;
  // What is left without the wording of the request: "my nephew and the money". It is blank for "don't save that".
  std::string subject;
  // The whole of the sentences that ask.
  std::string asked;
  // Otherwise it may well be a false alarm.
  bool sure = false;
  // It points at something close by: "that", "刚才".
  bool points = false;
  // Its subject is no more than a name: "forget my address".
  bool names = false;
  // It refers to an earlier conversation.
  bool looks_back = false;
  // The message tells something too.
  bool tells = false;
};

// Unset unless the message asks for something to be forgotten, or not to be kept. Far less will do if the `reply`
// agrees to forget.
std::optional<Forgetting> ReadForgetting(absl::string_view message, absl::string_view reply = "");

bool AgreesToForget(absl::string_view reply);

// `text` without the words in which people ask to have something forgotten.
std::string SubjectIn(absl::string_view text);

}  // namespace contextd
