#pragma once

#include "base/json.h"
#include "contextd/v1/message.pb.h"

// Takes apart a request body that a client wrote for a provider.
namespace contextd {

// Whether it relies on what the provider has stored, or asks for a reply that will be fetched later.
bool IsStateful(const Json& body);

struct ClientBody {
  // Its prompt and messages.
  Json talk = Json::Object();
  // The tools that the client runs itself.
  Json functions = Json::Array();
  // All else, with the provider's own tools.
  Json params = Json::Object();
  // Its `tools`, less cache markers, or null.
  Json tools;
  // The longest lifetime that one of those markers named.
  int cache_seconds = 0;
  // It says somewhere where the provider is to cache.
  bool has_markers = false;
};

ClientBody SplitBody(Json body, v1::Format format);

// Takes Anthropic's thinking blocks out. False if there were none.
bool RemoveThinking(Json& body);

// The end user that it names, or empty.
std::string UserOf(const Json& body);

}  // namespace contextd
