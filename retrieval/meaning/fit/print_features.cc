// Prints the features of each line of its input, between tabs, so that the fit sees what the server will.

#include <iostream>

#include "absl/strings/str_join.h"
#include "retrieval/meaning/features.h"

int main() {
  for (std::string line; std::getline(std::cin, line);)
    std::cout << absl::StrJoin(contextd::FeaturesOf(line), "\t") << "\n";
}
