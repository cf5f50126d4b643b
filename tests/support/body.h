#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "contextd/v1/message.pb.h"

namespace contextd::test {

// A request body of any format, read as its provider would read it. It shares no code with the renderer.
struct Body {
  // A message, or in formats that merge messages, one block of it.
  struct Item {
    // 's', 'u', 'a' or 't', for system, user, assistant or tool.
    char role = 'u';
    // With the names and arguments of its calls.
    std::string text;
    // As it was sent, less any cache marker.
    std::string json;
  };

  static Body Read(v1::Format format, const Json& json);

  std::vector<Item> items;
  std::vector<std::string> tool_names;
  // As they were sent, less any cache marker.
  std::string tools_json;
  // Why the provider, or a stricter compatible server, would refuse it.
  std::vector<std::string> faults;
};

}  // namespace contextd::test
