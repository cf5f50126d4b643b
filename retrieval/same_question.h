#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/string_view.h"

namespace contextd {

// A question, reduced to what it asks. Two are the same when they have the same words, once filler is dropped and
// synonyms are merged, and no two words have changed places around a third ("A to B", "B to A"). No word may stand in
// place of another, so opposites miss without being listed, however alike a model finds them.
class Asked {
 public:
  // One English question may have this many words more than the other, if the embedder sees no difference and none of
  // them is a number, a name, a negation or the like.
  static constexpr int kMostExtraWords = 2;

  explicit Asked(absl::string_view text);

  // English words and Han characters.
  int size() const { return static_cast<int>(words_.size()); }
  // How alike two texts are in meaning, as Embedder::Compare gives it. It is asked only when the words cannot decide.
  using Comparer = absl::FunctionRef<std::optional<float>(absl::string_view, absl::string_view)>;

  bool IsSameAs(const Asked& other, Comparer compare) const;

 private:
  struct Word {
    std::string stem;
    bool decisive = false;
  };

  std::string text_;
  std::vector<Word> words_;
};

// Whether a question, asked in the middle of a conversation, could be understood without it.
bool StandsAlone(absl::string_view question);

}  // namespace contextd
