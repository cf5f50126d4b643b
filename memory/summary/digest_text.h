#pragma once

#include <string>
#include <utility>

#include "contextd/storage/digest.pb.h"
#include "retrieval/text/tokenizer.h"

// What the model is shown of a digest.
namespace contextd {

// A constraint or a summary's note as one line: "Rule: Never touch the billing table."
std::string NoteLine(const storage::Note& note);

// A note's rank when the session has reached `newest`. All but rules, todos and the caller's notes fade with age.
std::pair<int64_t, int64_t> Standing(const storage::Note& note, int64_t newest);

struct DigestRoom {
  int tokens = 0;
  int entity_tokens = 0;
  // Text that is sent raw beside the digest. A rule or an entity found there is not repeated.
  absl::string_view raw_text;
  int64_t folded_through = 0;
};

// Hides the least valuable notes until the block fits.
void FitDigest(const DigestRoom& room, const TokenCounter& counter, storage::Digest& digest);

// The <summary> block of the notes that are not hidden. Empty if there are none.
std::string DigestBlock(const storage::Digest& digest);

}  // namespace contextd
