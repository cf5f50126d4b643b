#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "base/json.h"
#include "contextd/storage/call.pb.h"

namespace contextd {

// A request body is a list of pieces: the value of each member or, where that is an array, each of its items. Whatever
// writes a body says where they are, and a past call stores them. See storage::Piece.

// A piece's punctuation and name start where the piece before it ends. The last piece is punctuation alone.
struct PieceBounds {
  size_t value = 0;
  size_t end = 0;
  storage::Member member = storage::MEMBER_UNSPECIFIED;
  bool in_array = false;
  // Its member's name says that it holds a credential.
  bool secret = false;
  bool is_url = false;
};

// For a piece of the member of that name.
PieceBounds BoundsIn(const Json& member, size_t value, size_t end);

// The pieces of a text of `size` bytes, which was parsed as the object `body`.
std::vector<PieceBounds> PiecesOf(const Json& body, size_t size);

struct PiecedBody {
  // Writes an object, as Json::Dump does.
  static PiecedBody Of(const Json& body);

  // Ends a piece of `member`, whose punctuation is in `text` already.
  void Add(const Json& member, absl::string_view value);
  void Close(absl::string_view punctuation);

  std::string text;
  std::vector<PieceBounds> pieces;
};

}  // namespace contextd
