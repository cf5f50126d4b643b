// Prints the distinct features of each line of its input, between tabs, so that the fit sees what the server will.

#include <iostream>
#include <set>
#include <string>

#include "absl/strings/str_join.h"
#include "retrieval/meaning/features.h"

int main() {
  for (std::string line; std::getline(std::cin, line);) {
    std::set<std::string> features;
    contextd::ForEachFeature(line, [&](absl::string_view feature) { features.emplace(feature); });
    std::cout << absl::StrJoin(features, "\t") << "\n";
  }
}
