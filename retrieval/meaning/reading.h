#pragma once

#include <array>
#include <cstdint>

#include "absl/strings/string_view.h"

// What a sentence is, in English or Chinese. It is learned from the tables in examples/, whose README defines each
// sense. It needs no embedder, so it is the same on every server. A reading is a judgement: use it to rank and to
// choose, and never to delete.
namespace contextd {

enum class Sense : uint8_t {
  kSmallTalk,
  kQuestion,
  kRequest,
  kImpersonal,
  kSelf,
  kLasting,
  kRule,
  kChange,
  kForget,
  kFiction,
  kRecall,
  kRecap,
  kLeans,
  kAnswer,
  kDecision,
  kTodo,
  kStory,
  kSetback,
  kIntro,
  kAgrees,
};

// As the tables name them.
inline constexpr auto kSenseNames = std::to_array<absl::string_view>(
    {"smalltalk", "question", "request", "impersonal", "self",     "lasting", "rule",  "change",  "forget", "fiction",
     "recall",    "recap",    "leans",   "answer",     "decision", "todo",    "story", "setback", "intro",  "agrees"});

class Reading {
 public:
  // It has no sense.
  Reading() = default;
  // Takes a few microseconds, whatever the length.
  explicit Reading(absl::string_view sentence);
  // For each sense, the likeliest sentence of the message counts. For small talk, the least likely does.
  static Reading OfMessage(absl::string_view message);

  // From 0 to 1.
  float Chance(Sense sense) const { return chances_[static_cast<size_t>(sense)]; }
  bool Is(Sense sense) const { return Chance(sense) >= 0.5F; }
  // For where a miss costs far more than a false alarm.
  bool MayBe(Sense sense) const { return Chance(sense) >= 0.25F; }

  // It asks something, or asks for something.
  bool Asks() const { return !Is(Sense::kSmallTalk) && (Is(Sense::kQuestion) || Is(Sense::kRequest)); }
  // It changes what was said just before it: "No, make that Tuesday."
  bool TakesBack() const { return interjects_ || (Is(Sense::kChange) && MayBe(Sense::kLeans)); }
  bool MayChange() const { return interjects_ || MayBe(Sense::kChange); }

 private:
  std::array<float, kSenseNames.size()> chances_ = {};
  // It opens as a speaker does who corrects themselves.
  bool interjects_ = false;
};

// Whether it is surely a standing instruction. That takes a high chance, or a word such as "must" beside a fair one.
bool IsRule(absl::string_view sentence, const Reading& reading);

// Whether all of the message is small talk.
bool IsSmallTalk(absl::string_view message);

}  // namespace contextd
