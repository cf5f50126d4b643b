#pragma once

#include <string>
#include <vector>

namespace contextd::test {

// OpenAI chat messages and tools, as JSON text.
using Messages = std::vector<std::string>;

struct Invocation {
  std::string id;
  std::string name = "lookup";
  std::string arguments = "{}";
};

std::string System(const std::string& text);
std::string User(const std::string& text);
std::string Assistant(const std::string& text);
std::string Calls(const std::vector<Invocation>& calls);
std::string Result(const std::string& id, const std::string& text);
std::string Tool(const std::string& name, const std::string& description);

std::string Array(const std::vector<std::string>& values);
std::string Repeat(const std::string& text, int times);
// About `tokens` tokens of prose with no names, figures or cues. Each `seed` gives another text.
std::string Prose(int tokens, unsigned seed = 0);
// A JSON array of rows: {"id":"R0001","city":"成都","price":1.50}, …
std::string Rows(int count);

}  // namespace contextd::test
