#include "tests/support/messages.h"

#include <array>
#include <random>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/json.h"

namespace contextd::test {
namespace {

std::string Said(const char* role, const std::string& text) {
  return absl::StrFormat(R"({"role":"%s","content":%s})", role, Quoted(text));
}

}  // namespace

std::string System(const std::string& text) { return Said("system", text); }
std::string User(const std::string& text) { return Said("user", text); }
std::string Assistant(const std::string& text) { return Said("assistant", text); }

std::string Calls(const std::vector<Invocation>& calls) {
  std::vector<std::string> written;
  written.reserve(calls.size());
  for (const Invocation& call : calls) {
    written.push_back(absl::StrFormat(R"({"id":%s,"type":"function","function":{"name":%s,"arguments":%s}})",
                                      Quoted(call.id), Quoted(call.name), Quoted(call.arguments)));
  }
  return absl::StrFormat(R"({"role":"assistant","content":null,"tool_calls":%s})", Array(written));
}

std::string Result(const std::string& id, const std::string& text) {
  return absl::StrFormat(R"({"role":"tool","tool_call_id":%s,"content":%s})", Quoted(id), Quoted(text));
}

std::string Tool(const std::string& name, const std::string& description) {
  return absl::StrFormat(R"({"type":"function","function":{"name":"%s","description":%s,)"
                         R"("parameters":{"type":"object","properties":{"id":{"type":"string"}}}}})",
                         name, Quoted(description));
}

std::string Array(const std::vector<std::string>& values) { return "[" + absl::StrJoin(values, ",") + "]"; }

std::string Repeat(const std::string& text, int times) {
  std::string repeated;
  for (int i = 0; i < times; ++i) repeated += text;
  return repeated;
}

std::string Prose(int tokens, unsigned seed) {
  static constexpr auto kWords =
      std::to_array({"river",  "stone",  "green", "quiet", "under", "window", "morning", "paper",  "slow", "cloud",
                     "beside", "garden", "wide",  "lamp",  "road",  "over",   "winter",  "bridge", "soft", "field"});
  std::mt19937 random(seed);
  std::string text = "the";
  for (int i = 2; i < tokens; ++i) text += i % 12 == 0 ? "." : std::string(" ") + kWords.at(random() % kWords.size());
  return text + ".";
}

std::string Rows(int count) {
  std::vector<std::string> rows;
  for (int i = 1; i <= count; ++i)
    rows.push_back(absl::StrFormat(R"({"id":"R%04d","city":"成都","price":%d.50})", i, i));
  return Array(rows);
}

}  // namespace contextd::test
