#include "tests/support/memories.h"

namespace contextd::test {

std::vector<std::string> Mind::List(const std::string& fields) const {
  std::vector<std::string> texts;
  for (std::string token;;) {
    const auto page = Call<v1::ListMemoriesResponse>(fields + " page_token:" + Literal(token));
    for (const v1::Memory& memory : page.memories()) texts.push_back(memory.text());
    token = page.next_page_token();
    if (token.empty()) return texts;
  }
}

std::vector<std::string> Mind::Search(const std::string& query, const std::string& fields) const {
  std::vector<std::string> texts;
  const auto reply = Call<v1::SearchMemoriesResponse>(fields + " query:" + Literal(query));
  for (const v1::MemoryMatch& match : reply.matches()) texts.push_back(match.memory().text());
  return texts;
}

}  // namespace contextd::test
