#include "retrieval/text/byte_pairs.h"

#include <gtest/gtest.h>

#include <fstream>
#include <random>

#include "absl/strings/escaping.h"
#include "base/unicode.h"
#include "tests/support/files.h"

namespace contextd::test {
namespace {

using Ranks = std::map<std::string, uint32_t>;

// The definition, with no shortcut.
int CountPlainly(const std::string& piece, const Ranks& ranks) {
  std::vector<std::string> parts;
  for (const char byte : piece) parts.emplace_back(1, byte);
  while (true) {
    std::pair<uint32_t, size_t> best = {BytePairs::kNoRank, 0};
    for (size_t at = 0; at + 1 < parts.size(); ++at) {
      if (const auto join = ranks.find(parts[at] + parts[at + 1]); join != ranks.end())
        best = std::min(best, {join->second, at});
    }
    if (best.first == BytePairs::kNoRank) return static_cast<int>(parts.size());
    parts[best.second] += parts[best.second + 1];
    parts.erase(parts.begin() + best.second + 1);
  }
}

TEST(BytePairs, CountsAsTheDefinitionDoesWhereTokensCutThroughCharacters) {
  for (const char* name : {"assets/o200k_base.tiktoken", "assets/cl100k_base.tiktoken"}) {
    Ranks ranks;
    BytePairs pairs;
    std::vector<std::string> whole;
    std::vector<std::string> cut;
    std::ifstream file(InBuild(name));
    uint32_t rank = 0;
    for (std::string base64, token; file >> base64 >> rank && absl::Base64Unescape(base64, &token);) {
      pairs.AddToken(token, ranks[token] = rank);
      (IsUtf8(token) ? whole : cut).push_back(token);
    }
    std::mt19937 random(rank);
    for (int round = 0; round < 5000; ++round) {
      std::string piece;
      for (int i = 0; i < 4; ++i) {
        const std::vector<std::string>& tokens = random() % 3 == 0 ? whole : cut;
        piece += tokens[random() % tokens.size()];
      }
      ASSERT_EQ(pairs.Count(piece), CountPlainly(piece, ranks)) << name << " " << absl::CEscape(piece);
    }
  }
}

}  // namespace
}  // namespace contextd::test
