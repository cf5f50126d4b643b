#include "memory/long_term/mirrored.h"

#include "absl/strings/str_join.h"
#include "base/fingerprint.h"
#include "memory/long_term/memory_index.h"
#include "memory/store/tables/users.h"

namespace contextd {
namespace {

// Every chunk holds it.
constexpr MirrorTerm kAnyChunk = 0;
constexpr int64_t kUnmirrored = 64;
// A filter that passes no more than this is searched exactly.
constexpr int64_t kNarrow = 5000;
constexpr int64_t kNearest = 50;
constexpr int64_t kRare = 150;
constexpr int64_t kJoint = 50;

MirrorTerm Short(Term term) { return static_cast<MirrorTerm>(term | 1); }
MirrorTerm Label(absl::string_view key, absl::string_view value) { return Short(Fingerprint(value, Fingerprint(key))); }

// The rarest words are looked for one by one. Those of a question that has few rare ones are looked for together.
void ChooseTerms(std::vector<MirrorTerm> words, std::map<MirrorTerm, int64_t>& holders, double passing,
                 MirrorSearch& search) {
  std::erase_if(words, [&](MirrorTerm word) { return holders[word] == 0; });
  std::ranges::sort(words, {}, [&](MirrorTerm word) { return holders[word]; });
  const auto all = static_cast<double>(holders[kAnyChunk]);
  double in_any = 0;
  double in_all = passing;
  for (const MirrorTerm word : words) {
    const double share = static_cast<double>(holders[word]) / all;
    in_any += share * passing;
    if (in_any <= kRare) {
      search.rare.push_back(word);
    } else if (in_all > kJoint) {
      search.joint.push_back(word);
      in_all *= share;
    }
  }
}

}  // namespace

absl::StatusOr<std::string> MirrorOrigin(Transaction& txn, const Scope& collection, absl::string_view embedder) {
  ASSIGN_OR_RETURN(const int64_t pgvector, FindPgvector(txn));
  if (pgvector == 0) return "";
  ASSIGN_OR_RETURN(const UserRow owner, ReadUser(txn, collection));
  // The sample's terms change with the way that words are cut and stemmed.
  static const uint64_t kWords = Fingerprint(absl::StrJoin(Terms("Running refunds of 429 退货的运费"), ","));
  return absl::StrCat(owner.generation, " ", kWords, " ", embedder);
}

absl::StatusOr<std::optional<Mirror>> ReadyMirror(Transaction& txn, const Scope& collection,
                                                  absl::string_view embedder) {
  ASSIGN_OR_RETURN(const std::optional<Mirror> mirror, ReadMirror(txn, collection));
  if (!mirror || !mirror->ready) return std::nullopt;
  ASSIGN_OR_RETURN(const std::string origin, MirrorOrigin(txn, collection, embedder));
  return origin == mirror->origin ? mirror : std::nullopt;
}

MirroredChunk Mirrored(const storage::Memory& chunk, Vector vector) {
  MirroredChunk mirrored{.id = chunk.id(), .terms = {kAnyChunk}, .vector = std::move(vector)};
  for (const Term term : Terms(SearchText(chunk))) mirrored.terms.push_back(Short(term));
  for (const auto& [key, value] : chunk.metadata()) mirrored.terms.push_back(Label(key, value));
  const Audiences audiences = Audiences::Of(chunk);
  for (const std::string& name : audiences.names()) mirrored.terms.push_back(Label("\n", name));
  return mirrored;
}

absl::StatusOr<std::vector<Hit>> SearchMirrored(Transaction& txn, Mirror mirror, absl::string_view embedder,
                                                Query query, const Metadata& filter, const Audiences& audiences) {
  MirrorSearch search{.vector = query.vector, .nearest = kNearest, .most_rare = 2 * kRare, .most_joint = 2 * kJoint};
  std::vector<MirrorTerm> words;
  for (WeightedTerm& each : query.terms) each.term = static_cast<uint32_t>(words.emplace_back(Short(each.term)));
  for (const auto& [key, value] : filter) search.labels.push_back(Label(key, value));
  for (const std::string& name : audiences.names()) search.audiences.push_back(Label("\n", name));
  std::vector<MirrorTerm> counted = {kAnyChunk};
  for (const auto* terms : {&words, &search.labels, &search.audiences})
    counted.insert(counted.end(), terms->begin(), terms->end());
  ASSIGN_OR_RETURN(auto holders, CountHolders(txn, mirror, counted));
  int64_t passing = 0;
  for (const MirrorTerm audience : search.audiences) passing += holders[audience];
  for (const MirrorTerm label : search.labels) passing = std::min(passing, holders[label]);
  search.narrow = passing <= kNarrow;
  ChooseTerms(words, holders, static_cast<double>(passing), search);
  ASSIGN_OR_RETURN(std::vector<MirroredChunk> found, SearchMirror(txn, mirror, search));

  std::map<int64_t, MirroredChunk> by_id;
  for (MirroredChunk& chunk : found) by_id[chunk.id] = std::move(chunk);
  RETURN_IF_ERROR(
      ReadUnmirrored(txn, mirror, embedder, kUnmirrored, [&](const storage::Memory& chunk, const Vector& vector) {
        if (!HasAll(chunk.metadata(), filter) || !Audiences::Of(chunk).Overlaps(audiences)) return;
        MirroredChunk& added = by_id[chunk.id()] = Mirrored(chunk, {});
        if (!vector.empty() && vector.size() == query.vector.size()) added.cosine = Similarity(vector, query.vector);
      }));

  HybridIndex index;
  index.keywords.census.items = holders[kAnyChunk];
  for (const MirrorTerm word : words) index.keywords.census.holders[static_cast<uint32_t>(word)] = holders[word];
  std::vector<int64_t> ids;
  for (const auto& [id, chunk] : by_id) {
    // The other terms only make up its length.
    std::vector<Term> terms(chunk.terms.size());
    std::ranges::transform(chunk.terms, terms.begin(), [&](MirrorTerm term) {
      return std::ranges::find(words, term) != words.end() ? static_cast<uint32_t>(term) : 0;
    });
    index.keywords.Add(ids.emplace_back(id), std::move(terms));
  }
  std::vector<Hit> hits = index.Measure(query, ids, index.keywords.Explain(query.terms, ids));
  for (Hit& hit : hits) {
    if (const std::optional<float> cosine = by_id[hit.id].cosine) hit.similarity = Above(query.unrelated, *cosine);
  }
  return hits;
}

}  // namespace contextd
