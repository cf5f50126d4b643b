#include "service/cli/logs/json_lines.h"

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "memory/session/message.h"
#include "re2/re2.h"
#include "retrieval/text/sentences.h"

namespace contextd {
namespace {

constexpr int kMostCuts = 16;

std::string WithWholeCharacters(absl::string_view line) {
  static const LazyRE2 kEscape = {R"((?i)\\(?:ud[89ab]..\\ud[c-f]..|u(d[89a-f]..)|.))", RE2::Latin1};
  std::string whole(line);
  re2::StringPiece rest(line.data(), line.size());
  for (re2::StringPiece half; RE2::FindAndConsume(&rest, *kEscape, &half);) {
    if (!half.empty()) whole.replace(half.data() - line.data(), half.size(), "fffd");
  }
  return whole;
}

// Adds the records that the line is made of. False if any of it is left over.
bool Salvage(absl::string_view line, int number, int most_values, std::vector<LogLine>& values) {
  size_t cut = 0;
  for (int tries = 0; tries < kMostCuts; ++tries) {
    if (absl::StatusOr<Json> last = Json::Parse(line, most_values); last.ok()) {
      values.push_back({number, *std::move(last)});
      return true;
    }
    cut = line.find("}{", cut);
    if (cut == absl::string_view::npos) break;
    absl::StatusOr<Json> first = Json::Parse(line.substr(0, ++cut), most_values);
    if (!first.ok()) continue;
    values.push_back({number, *std::move(first)});
    line.remove_prefix(std::exchange(cut, 0));
  }
  return false;
}

}  // namespace

JsonLines JsonLines::Read(absl::string_view text, int most_values) {
  JsonLines read;
  int number = 0;
  for (const absl::string_view line : Lines(text)) {
    ++number;
    if (IsBlank(line)) continue;
    absl::StatusOr<Json> json = Json::Parse(line, most_values);
    if (json.ok()) {
      read.values.push_back({number, *std::move(json)});
    } else if (!Salvage(WithWholeCharacters(line), number, most_values, read.values)) {
      read.faults.push_back(Within(absl::StrCat("line ", number), json.status()));
    }
  }
  return read;
}

}  // namespace contextd
