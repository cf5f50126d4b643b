#include "tests/support/quotations.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/json.h"
#include "re2/re2.h"

namespace contextd::test {
namespace {

struct Source {
  // A role, or for a result its tool.
  std::string speaker;
  // For a result, after the arguments of its call.
  std::string text;
};

// Every key and value, with nothing escaped.
std::string Flat(const Json& json) {
  std::string text = json.key + " " + json.text;
  for (const Json& item : json.items) text += " " + Flat(item);
  return text;
}

std::string Flat(const std::string& text) { return text + Flat(Json::Parse(text).value_or(Json{})); }

std::vector<Source> SourcesIn(const Messages& log) {
  std::vector<Source> sources;
  std::map<std::string, std::vector<Source>> calls;
  for (const std::string& text : log) {
    const Json message = Json::Parse(text).value();
    if (message["role"].text != "tool") {
      sources.push_back({message["role"].text, message["content"].text});
    } else {
      Source& result = sources.emplace_back(calls[message["tool_call_id"].text].back());
      for (const Source& call : calls[message["tool_call_id"].text]) result.text += call.text;
      result.text += Flat(message["content"].text);
    }
    for (const Json& call : message["tool_calls"].items) {
      // It stands here too, for a call that gets no result.
      sources.push_back({call["function"]["name"].text, Flat(call["function"]["arguments"].text)});
      calls[call["id"].text].push_back(sources.back());
    }
  }
  return sources;
}

std::vector<std::string> EntriesIn(const std::string& block) {
  const std::vector<std::string> lines = absl::StrSplit(absl::StrReplaceAll(block, {{"&lt;", "<"}}), '\n');
  std::vector<std::string> entries;
  bool fenced = false;
  for (size_t i = 1; i + 1 < lines.size(); ++i) {
    (fenced ? entries.back() += "\n" : entries.emplace_back()) += lines[i];
    if (absl::StrContains(lines[i], R"(""")")) fenced = !fenced;
  }
  return entries;
}

// Speech must be there word for word and in order. A call's keys and values may be regrouped.
bool Holds(const Source& source, const std::string& quoted, bool is_call) {
  std::string text = absl::StrReplaceAll(quoted, {{R"(""")", ""}, {"…", "\1"}});
  RE2::GlobalReplace(&text, R"(\[message \d+\]$)", "");
  if (is_call) RE2::GlobalReplace(&text, R"(→ failed:|→|\[(?:empty|no result)\]|[\[\]{}():,;"\\])", "\1");
  size_t from = 0;
  for (const absl::string_view piece : absl::StrSplit(text, '\1')) {
    from = source.text.find(std::string(absl::StripAsciiWhitespace(piece)), is_call ? 0 : from);
    if (from == std::string::npos) return false;
  }
  return true;
}

}  // namespace

std::vector<std::string> MadeUp(const std::string& block, const Messages& log) {
  const std::vector<Source> sources = SourcesIn(log);
  auto next = sources.begin();
  std::vector<std::string> made_up;
  for (const std::string& entry : EntriesIn(block)) {
    if (RE2::FullMatch(entry,
                       R"(Abridged transcript:|…|\[\d{4}-\d\d-\d\d\]|user: \[the request that follows this summary\])"))
      continue;
    if (RE2::FullMatch(entry, R"(Today is \w+day \d{4}-\d\d-\d\d\.)")) continue;
    // A memory of a folded segment holds entries of its own, under a fixed label.
    if (std::string inner;
        RE2::FullMatch(entry, R"((?s)summary: "*(?:Goal|Conclusion|Decision|Todo): "*(.*?)[" ]*)", &inner)) {
      const std::vector<std::string> wrong = MadeUp("<\n" + inner + "\n>", log);
      made_up.insert(made_up.end(), wrong.begin(), wrong.end());
      continue;
    }
    std::string speaker;
    std::string mark;
    std::string quoted;
    const bool labelled = RE2::FullMatch(entry, R"((?s)(\w+)(: |\()(.*))", &speaker, &mark, &quoted);
    const auto found = std::find_if(next, sources.end(), [&](const Source& source) {
      return labelled && source.speaker == speaker && Holds(source, quoted, /*is_call=*/mark == "(");
    });
    if (found == sources.end()) {
      made_up.push_back(entry);
    } else {
      next = found;
    }
  }
  return made_up;
}

}  // namespace contextd::test
