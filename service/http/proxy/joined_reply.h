#pragma once

#include <string>

#include "service/formats/streams/events.h"
#include "service/formats/streams/joiner.h"

namespace contextd {

// A Joiner over bytes, which may be events, one response, or Gemini's array of chunks.
class JoinedReply {
 public:
  JoinedReply(v1::Format format, std::set<std::string> hidden) : format_(format), joiner_(format, std::move(hidden)) {}

  // Each returns the bytes for the client.
  std::string Feed(absl::string_view bytes);
  // Afterwards `goes_on` says whether another round must follow.
  std::string EndRound();

  bool goes_on() const { return goes_on_; }
  // A round has passed the size that is kept.
  bool is_too_large() const;

 private:
  void Add(const Json& chunk, std::string& out);

  const v1::Format format_;
  Joiner joiner_;
  EventParser events_;
  std::optional<bool> is_json_;
  std::string json_;
  size_t bytes_ = 0;
  bool in_array_ = false;
  bool opened_ = false;
  bool goes_on_ = false;
};

}  // namespace contextd
