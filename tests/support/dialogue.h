#pragma once

#include <random>

#include "tests/support/messages.h"

namespace contextd::test {

// Makes up a conversation with all that real ones hold: English and Chinese, rules and figures, parallel calls,
// results of any size, and empty, broken, repeated and missing parts. The same seed gives the same one anywhere.
class Dialogue {
 public:
  explicit Dialogue(unsigned seed) : random_(seed) {}

  // From 0 to `bound` - 1.
  int Below(int bound) { return static_cast<int>(random_() % bound); }
  bool OneIn(int times) { return Below(times) == 0; }

  std::string Text();
  // A reply, and what the backend has next for the model: the results of its calls or, after all, a user's message.
  Messages Step();
  // A step that cannot be mistaken for the end of an earlier one, so that it may follow any message.
  Messages Request() { return {User(Text())}; }

 private:
  std::string Output();

  std::mt19937 random_;
};

}  // namespace contextd::test
