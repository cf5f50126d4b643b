#pragma once

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "contextd/storage/call.pb.h"
#include "contextd/storage/frame.pb.h"
#include "memory/calls/texts.h"
#include "memory/keys.h"
#include "memory/long_term/recalled.h"
#include "memory/store/store.h"

// A kept body has holes where the log or long-term memory holds the same text. So each text is stored once, and one
// that is deleted there is gone from every call too.
namespace contextd {

// A piece that something else owns, with what it takes to match it without following the pointer.
struct PieceRef {
  explicit PieceRef(const storage::Piece& stored);

  const storage::Piece* piece;
  uint64_t fingerprint;
  storage::Member member;
  bool in_array;
  // It is not redacted and shows no memory or knowledge, so it reads as it was sent.
  bool settled;
};

using Pieces = std::vector<PieceRef>;

inline constexpr char kHole = 1;

// The stored texts that a new body may hold.
class Sources {
 public:
  // `memories` are those that the body shows.
  Sources(Results results, std::vector<MemoryPtr> memories) : results_(results), memories_(std::move(memories)) {}

  // It must be as the log has it.
  void AddStored(const v1::Message& message);
  // A stored message as it was changed for sending.
  void AddChanged(const v1::Message& message);
  // Its passages of knowledge.
  void AddQuoted(const storage::Injection& injection);
  // The texts that an earlier piece names.
  void AddFrom(const storage::Piece& piece);

  // Whether an earlier piece would still read as it was sent.
  bool IsIntact(const storage::Piece& piece) const;

  // Gives `piece` its value, holes and origins.
  void Hollow(absl::string_view value, storage::Piece& piece) const;

 private:
  void HollowString(absl::string_view text, storage::Piece& piece) const;
  void HollowMemories(absl::string_view block, storage::Piece& piece) const;
  void HollowPassages(absl::string_view block, storage::Piece& piece) const;

  const Results results_;
  const std::vector<MemoryPtr> memories_;
  // They borrow the session's.
  std::vector<const storage::Injection*> quoting_;
  // The number of the message that has each fingerprint.
  absl::flat_hash_map<uint64_t, int64_t> stored_;
  absl::flat_hash_map<uint64_t, int64_t> changed_;
};

struct FilledBody {
  // Each piece's value.
  std::vector<std::string> values;
  // Some text has been redacted or deleted since it was sent.
  bool redacted = false;
};

absl::StatusOr<FilledBody> FillHoles(Transaction& txn, const SessionKey& key, const Pieces& pieces);

// `value` with each hole replaced by what `filling` gives for its position.
std::string Filled(const storage::Piece& piece, absl::FunctionRef<absl::string_view(int)> filling);

}  // namespace contextd
