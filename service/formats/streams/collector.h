#pragma once

#include "base/json.h"
#include "contextd/v1/message.pb.h"

namespace contextd {

// Builds the whole response that a stream's chunks stand for, with its calls, reasoning, signatures and usage. Of
// several choices it keeps the first. A chunk that it cannot place is ignored.
class Collector {
 public:
  explicit Collector(v1::Format format) : format_(format) {}

  void Add(const Json& chunk);

  // Whether the provider has said that the reply is over.
  bool complete() const { return complete_; }
  // Whether any of it has come. Until then a stream may still end in a refusal.
  bool has_begun() const { return complete_ || !content_.items.empty(); }
  // What has come so far, or null if no reply has begun.
  Json Finish() &&;

 private:
  void AddChat(const Json& chunk);
  void AddAnthropic(const Json& event);
  void AddResponses(const Json& event);
  void AddGemini(const Json& chunk);

  v1::Format format_;
  Json response_;
  // Its blocks, items or parts; in OpenAI chat, its message.
  Json content_;
  bool complete_ = false;
};

// Whether `json` is an array of one stream's chunks.
bool IsStream(const Json& json, v1::Format format);

}  // namespace contextd
