#pragma once

#include <vector>

#include "contextd/v1/assemble.pb.h"
#include "retrieval/index/hit.h"
#include "retrieval/index/keywords.h"

namespace contextd {

// Ranks a catalogue's tools against a request, by the keywords of their names, descriptions and parameters.
class ToolRouter {
 public:
  explicit ToolRouter(const std::vector<v1::Tool>& tools);

  // The tools that match at all, best first. An id is a position in the catalogue.
  std::vector<Scored> Rank(absl::string_view request, Eligible eligible) const;

 private:
  KeywordIndex index_;
};

}  // namespace contextd
