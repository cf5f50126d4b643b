#pragma once

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "contextd/v1/assemble.pb.h"
#include "retrieval/text/tokenizer.h"

namespace contextd {

struct PassageOptions {
  int max_passages = 3;
  int passage_tokens = 300;
  // For all passages, with their labels.
  int budget = 0;
};

struct Passage {
  const v1::Document* document = nullptr;
  // Its sentences in their own order, with "…" wherever others were left out.
  std::string text;
  bool whole = false;
};

struct Passages {
  std::vector<Passage> chosen;  // Best first.
  std::vector<const v1::Document*> duplicates;
};

// Picks what best answers `query`: the best documents, less near-duplicates, and in each the sentences that match with
// a sentence either side. `label_tokens` is what naming a document costs.
Passages SelectPassages(absl::string_view query, absl::Span<const v1::Document* const> documents,
                        const PassageOptions& options, const TokenCounter& counter,
                        absl::FunctionRef<int(const v1::Document&)> label_tokens);

}  // namespace contextd
