#pragma once

#include <string>
#include <vector>

#include "contextd/storage/digest.pb.h"
#include "memory/summary/quote/quote.h"

namespace contextd {

// The long texts that a fold may keep whole: those of files, since an edit must quote them, and what a harness opened
// the session with, such as a project's conventions.
class Excerpts {
 public:
  // The messages that are sent whole in any case.
  struct Sent {
    int64_t through = 0;
    int64_t live = 0;
  };

  // Offers those of `digest` again, and those in `window`. `lines` are the record's and the window's.
  Excerpts(const storage::Digest& digest, Entries window, Sent sent, const LineList& lines,
           const DeclaredTools& declared, const TokenCounter& counter);

  struct Choice {
    std::vector<const storage::Excerpt*> excerpts;
    // With the block's tags.
    int tokens = 0;
  };

  // The most useful of those up to message `through` that fit in `room`, in order. It points into this object.
  // The opening comes first, as far as `opening_room` goes.
  Choice Choose(int64_t through, int room, int opening_room) const;

  const std::vector<storage::Excerpt>& all() const { return all_; }
  int opening_tokens() const;

 private:
  // Most texts are never chosen, and counting them all would take most of a fold's time.
  struct Size {
    // In proportion to its message, which was counted when it was stored.
    int guessed = 0;
    mutable int counted = 0;
  };

  int TokensOf(size_t at) const;

  const TokenCounter counter_;
  std::vector<storage::Excerpt> all_;
  std::vector<Size> sizes_;
  int64_t last_change_ = 0;
};

// The <excerpts> block, or an empty string.
std::string ExcerptsBlock(const storage::Digest& digest);

// What is said of a file's text that a later message changed.
inline constexpr absl::string_view kChangedNote = "[file changed since]";

}  // namespace contextd
