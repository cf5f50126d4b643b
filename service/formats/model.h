#pragma once

#include <string>

#include "contextd/v1/catalog.pb.h"
#include "contextd/v1/message.pb.h"
#include "memory/session/tool_names.h"
#include "retrieval/text/tokenizer.h"

namespace contextd {

// The model that a request is for, and the format it is asked in. It borrows from the catalog.
struct Model {
  // Whether a request may hold this part. Typed messages hold those of every format.
  bool Reads(const v1::OpaquePart& part) const {
    return format == v1::FORMAT_UNSPECIFIED ||
           format == (part.format() == v1::FORMAT_UNSPECIFIED ? v1::FORMAT_OPENAI_CHAT : part.format());
  }
  // The name that a tool goes under.
  std::string NameOf(const std::string& tool) const { return keeps_names ? tool : SentName(tool, format); }
  // The most input that it takes beside a reply of this size.
  int InputRoom(int output) const {
    const int room = facts->window() - output;
    return facts->has_max_input() ? std::min(room, facts->max_input()) : room;
  }

  // A Claude that is not listed is taken to be new.
  bool binds_reasoning() const {
    return facts->binds_reasoning() || (guessed && facts->maker() == v1::MAKER_ANTHROPIC);
  }

  bool in_chat() const { return format == v1::FORMAT_UNSPECIFIED || format == v1::FORMAT_OPENAI_CHAT; }
  // Whether requests say where the provider is to cache.
  bool takes_marks() const {
    return facts->min_cached_tokens() > 0 && format != v1::FORMAT_UNSPECIFIED && format != v1::FORMAT_GEMINI &&
           (takes_cache_control() || facts->cache().breakpoints());
  }
  // Whether they say so as Anthropic does.
  bool takes_cache_control() const {
    return format == v1::FORMAT_ANTHROPIC ||
           (format == v1::FORMAT_OPENAI_CHAT && facts->maker() == v1::MAKER_ANTHROPIC);
  }

  std::string name;
  // With every field set but `max_input`.
  const v1::Model* facts = nullptr;
  TokenCounter counter;
  // False when `facts` are the cautious defaults.
  bool known = false;
  // Its name only starts as that of the model which `facts` describe.
  bool guessed = false;
  // False where the window must cut nothing.
  bool keeps_to_window = true;
  // Its tokenizer only stands in for its own, or what it bills around the text is not published.
  bool estimated = false;
  v1::Format format = v1::FORMAT_UNSPECIFIED;
  // Its name has a router's prefix. A router takes what its own replies held, whoever made the model.
  bool routed = false;
  // Its replies reach a client as they are, so no tool may go under another name.
  bool keeps_names = false;
};

}  // namespace contextd
