#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "contextd/v1/assemble.pb.h"
#include "retrieval/index/keywords.h"
#include "retrieval/text/tokenizer.h"

namespace contextd {

struct PassageOptions {
  int max_passages = 3;
  int passage_tokens = 300;
  // In its place, for a chunk.
  int chunk_tokens = 600;
  // For all passages, with their labels.
  int budget = 0;
  // Gives a logit for each text, or none at all if it fails. Without it, keywords and the sources' own scores decide.
  std::function<std::vector<float>(absl::Span<const absl::string_view> texts)> rerank;
  // If set, it picks the sentences to send, by their positions and best first.
  std::function<std::vector<size_t>(const std::vector<std::string>& sentences)> pick_sentences;
};

struct Source {
  const v1::Document* document = nullptr;
  // What the search that found it thought of it, from 0 to 1.
  float prior = 0;
  // It is a chunk of knowledge. The search's rank stands, and all of it is sent that there is room for, since what
  // answers a question may share no word with it.
  bool is_chunk = false;
};

struct Passage {
  const v1::Document* document = nullptr;
  // Its sentences in their own order, with "…" wherever others were left out.
  std::string text;
  bool whole = false;
  // The innermost above its best sentence, without its marks.
  std::string heading;
};

struct Passages {
  std::vector<Passage> chosen;  // Best first.
  std::vector<const v1::Document*> duplicates;
};

// Picks what best answers `question`: the best documents, less near-duplicates, and in each the sentences that match
// with a sentence either side, their headings, and the rest of their procedure. `label_tokens` is what naming a
// document costs. `fits` has the last word on the budget, since token counts do not add up exactly across joins.
Passages SelectPassages(const Question& question, absl::Span<const Source> sources, const PassageOptions& options,
                        const TokenCounter& counter, absl::FunctionRef<int(const v1::Document&)> label_tokens,
                        absl::FunctionRef<bool(const std::vector<Passage>&)> fits);

}  // namespace contextd
