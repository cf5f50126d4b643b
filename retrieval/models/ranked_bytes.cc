#include <limits>

#include "base/status.h"
#include "retrieval/models/vocabulary.h"
#include "retrieval/text/byte_pairs.h"
#include "retrieval/text/splitter.h"

namespace contextd {
namespace {

constexpr int32_t kNone = std::numeric_limits<int32_t>::max();
// Joining takes the square of a piece's length, and no word is this long.
constexpr size_t kLongestPiece = 256;

class RankedBytes : public Vocabulary {
 public:
  std::vector<int64_t> Encode(absl::string_view text) const override {
    std::vector<int64_t> encoded;
    for (size_t at = 0; at < text.size();) {
      const auto [start, found] = splitter.Find(text, at);
      for (const size_t end = start > at ? start : std::max(found, at + 1); at < end;) {
        const absl::string_view piece = text.substr(at, std::min(end - at, kLongestPiece));
        Join(piece, encoded);
        at += piece.size();
      }
    }
    return encoded;
  }

  int32_t IdOf(absl::string_view bytes) const {
    const auto found = ids.find(bytes);
    return found != ids.end() ? found->second : kNone;
  }

  Splitter splitter;
  absl::flat_hash_map<std::string, int32_t> ids;

 private:
  void Join(absl::string_view piece, std::vector<int64_t>& encoded) const {
    std::vector<size_t> edges = {0};
    for (size_t at = IdOf(piece) != kNone ? piece.size() : 1; at <= piece.size(); ++at) edges.push_back(at);
    const auto between = [&](size_t from, size_t to) {
      return IdOf(piece.substr(edges[from], edges[to] - edges[from]));
    };
    while (true) {
      std::pair<int32_t, size_t> lowest = {kNone, 0};
      for (size_t i = 1; i + 1 < edges.size(); ++i) lowest = std::min(lowest, {between(i - 1, i + 1), i});
      if (lowest.first == kNone) break;
      edges.erase(edges.begin() + static_cast<ptrdiff_t>(lowest.second));
    }
    for (size_t i = 1; i < edges.size(); ++i) {
      if (const int32_t id = between(i - 1, i); id != kNone) encoded.push_back(id);
    }
  }
};

}  // namespace

absl::StatusOr<std::unique_ptr<Vocabulary>> ReadRankedBytes(const Json& tokenizer) {
  const std::vector<Json>& steps = tokenizer["pre_tokenizer"]["pretokenizers"].items;
  const Json& pattern = (steps.empty() ? tokenizer : steps.front())["pattern"]["Regex"];
  const Json& frame = tokenizer["post_processor"];
  if (tokenizer["model"]["ignore_merges"].text != "true" || !pattern.is_string() || frame["single"].items.size() != 3)
    return Invalid("this kind of BPE is not supported; use an embeddings server");
  auto vocabulary = std::make_unique<RankedBytes>();
  ASSIGN_OR_RETURN(vocabulary->splitter, Splitter::Compile(pattern.text));
  vocabulary->ids.reserve(tokenizer["model"]["vocab"].items.size());
  for (const Json& token : tokenizer["model"]["vocab"].items)
    vocabulary->ids[BytesOf(token.key)] = static_cast<int32_t>(token.AsInteger().value_or(0));
  const auto special = [&](const Json& step) {
    const std::vector<Json>& ids = frame["special_tokens"][step["SpecialToken"]["id"].text]["ids"].items;
    return ids.empty() ? 0 : ids.front().AsInteger().value_or(0);
  };
  vocabulary->opening = special(frame["single"].items.front());
  vocabulary->closing = special(frame["single"].items.back());
  vocabulary->unknown = -1;
  return vocabulary;
}

}  // namespace contextd
