#include "memory/calls/sources.h"

#include <algorithm>
#include <set>

#include "absl/strings/match.h"
#include "base/fingerprint.h"
#include "base/json.h"
#include "memory/calls/shared_pieces.h"
#include "memory/store/tables/calls.h"
#include "memory/store/tables/memories.h"
#include "memory/store/tables/sessions.h"
#include "retrieval/text/blocks.h"

namespace contextd {
namespace {

// A hole would take nearly as much as a shorter text.
constexpr size_t kShortestHole = 32;
// One query reads past so many messages that no hole needs.
constexpr int64_t kLongestGap = 16;

// By their fingerprints. Those that are not found stay unset.
using Fillings = absl::flat_hash_map<uint64_t, std::optional<std::string>>;

// The offset after the JSON string that opens at `at`.
size_t StringEnd(absl::string_view json, size_t at) {
  while ((at = json.find('"', at + 1)) != absl::string_view::npos) {
    if ((at - json.find_last_not_of('\\', at - 1)) % 2 == 1) return at + 1;
  }
  return json.size();
}

void Offer(absl::string_view text, Fillings& fillings) {
  std::string escaped = Escaped(text);
  if (const auto wanted = fillings.find(Fingerprint(escaped)); wanted != fillings.end())
    wanted->second = std::move(escaped);
}

absl::Status ReadFromLog(Transaction& txn, const SessionKey& key, const std::set<int64_t>& sequences,
                         Fillings& fillings) {
  const auto read = [&](const storage::LogEntry& entry) {
    if (sequences.contains(entry.message().sequence()))
      ForEachText(entry.message(), Results::kAlsoByValue, [&](absl::string_view text) { Offer(text, fillings); });
  };
  for (auto next = sequences.begin(); next != sequences.end();) {
    const int64_t first = *next;
    int64_t last = first;
    while (next != sequences.end() && *next - last <= kLongestGap) last = *next++;
    RETURN_IF_ERROR(ReadEntries(txn, key, first, last, read));
  }
  return absl::OkStatus();
}

absl::Status ReadFromChunk(Transaction& txn, const std::string& tenant, const storage::TextSource& hole,
                           Fillings& fillings) {
  fillings.try_emplace(hole.fingerprint());
  ASSIGN_OR_RETURN(const auto chunk, ReadMemory(txn, Scope::OfKnowledge(tenant, ""), hole.chunk()));
  if (chunk)
    Offer(Disarmed(Label::kDocuments, absl::ClippedSubstr(chunk->text(), hole.offset(), hole.size())), fillings);
  return absl::OkStatus();
}

}  // namespace

PieceRef::PieceRef(const storage::Piece& stored)
    : piece(&stored),
      fingerprint(stored.fingerprint()),
      member(stored.member()),
      in_array(stored.in_array()),
      settled(!stored.redacted() && std::ranges::all_of(stored.holes(), &storage::TextSource::has_sequence)) {}

void Sources::AddStored(const v1::Message& message) {
  ForEachText(message, results_, [&](absl::string_view text) {
    if (text.size() >= kShortestHole) stored_[Fingerprint(Escaped(text))] = message.sequence();
  });
}

void Sources::AddChanged(const v1::Message& message) {
  ForEachText(message, results_,
              [&](absl::string_view text) { changed_[Fingerprint(Escaped(text))] = message.sequence(); });
}

void Sources::AddQuoted(const storage::Injection& injection) {
  if (!injection.quotations().empty()) quoting_.push_back(&injection);
}

void Sources::AddFrom(const storage::Piece& piece) {
  for (const storage::TextSource& hole : piece.holes()) {
    if (hole.has_sequence()) stored_.try_emplace(hole.fingerprint(), hole.sequence());
  }
  for (const storage::TextSource& origin : piece.origins())
    changed_.try_emplace(origin.fingerprint(), origin.sequence());
}

bool Sources::IsIntact(const storage::Piece& piece) const {
  return !piece.redacted() && std::ranges::all_of(piece.holes(), [&](const storage::TextSource& hole) {
    if (hole.has_chunk())
      return std::ranges::any_of(quoting_, [&](const storage::Injection* each) {
        return std::ranges::count(each->chunks(), hole.chunk()) > 0;
      });
    return !hole.has_memory() || std::ranges::count(memories_, hole.memory(), &storage::Memory::id) > 0;
  });
}

void Sources::Hollow(absl::string_view value, storage::Piece& piece) const {
  std::string& kept = *piece.mutable_value();
  for (size_t quote = 0; (quote = value.find('"')) != absl::string_view::npos;) {
    const size_t closing = std::max(StringEnd(value, quote) - 1, quote + 1);
    kept.append(value.data(), quote + 1);
    HollowString(value.substr(quote + 1, closing - quote - 1), piece);
    absl::StrAppend(&kept, value.substr(closing, 1));
    value.remove_prefix(std::min(closing + 1, value.size()));
  }
  absl::StrAppend(&kept, value);
}

void Sources::HollowString(absl::string_view text, storage::Piece& piece) const {
  if (const size_t first = LeadingBlock(text, R"(\n)"); first > 0) {
    HollowString(text.substr(0, first), piece);
    absl::StrAppend(piece.mutable_value(), R"(\n\n)");
    return HollowString(text.substr(first + 4), piece);
  }
  uint64_t fingerprint = Fingerprint(text);
  const auto name = [&](int64_t sequence, storage::TextSource& source) {
    source.set_sequence(sequence);
    source.set_fingerprint(fingerprint);
  };
  if (const auto stored = stored_.find(fingerprint); stored != stored_.end()) {
    name(stored->second, *piece.add_holes());
    piece.mutable_value()->push_back(kHole);
    return;
  }
  // A client may escape more characters than contextd does.
  if (!changed_.empty() && (absl::StrContains(text, R"(\u)") || absl::StrContains(text, R"(\/)")))
    fingerprint = Fingerprint(Escaped(Json::Parse(absl::StrCat("\"", text, "\"")).value_or(Json{}).text));
  if (const auto changed = changed_.find(fingerprint); changed != changed_.end())
    name(changed->second, *piece.add_origins());
  if (LabelOf(text) == Label::kMemory) return HollowMemories(text, piece);
  if (LabelOf(text) == Label::kDocuments) return HollowPassages(text, piece);
  absl::StrAppend(piece.mutable_value(), text);
}

void Sources::HollowPassages(absl::string_view block, storage::Piece& piece) const {
  const auto found = std::ranges::find_if(
      quoting_, [&](const storage::Injection* each) { return absl::StartsWith(block, Escaped(each->text())); });
  std::string& kept = *piece.mutable_value();
  if (found == quoting_.end()) return absl::StrAppend(&kept, block);
  const absl::string_view text = (*found)->text();
  size_t done = 0;
  for (const storage::Quotation& quotation : (*found)->quotations()) {
    absl::StrAppend(&kept, Escaped(text.substr(done, quotation.at() - done)));
    kept.push_back(kHole);
    storage::TextSource& hole = *piece.add_holes();
    hole.set_chunk(quotation.chunk());
    hole.set_offset(quotation.offset());
    hole.set_size(quotation.size());
    hole.set_fingerprint(Fingerprint(Escaped(text.substr(quotation.at(), quotation.sent_size()))));
    done = quotation.at() + quotation.sent_size();
  }
  absl::StrAppend(&kept, block.substr(Escaped(text.substr(0, done)).size()));
}

// Each follows its speaker's name and a colon.
void Sources::HollowMemories(absl::string_view block, storage::Piece& piece) const {
  std::vector<std::pair<std::string, int64_t>> texts;
  texts.reserve(memories_.size());
  for (const MemoryPtr& memory : memories_)
    texts.emplace_back(Escaped(Disarmed(Label::kMemory, memory->text())), memory->id());
  // One that another starts with comes after it.
  std::ranges::sort(texts, std::greater());
  std::string& kept = *piece.mutable_value();
  for (size_t colon = 0; (colon = block.find(": ")) != absl::string_view::npos;) {
    size_t start = colon + 2;
    // A text of several lines stands between quotation marks.
    const auto starts_here = [&](const auto& text) { return absl::StartsWith(block.substr(start), text.first); };
    auto found = std::ranges::find_if(texts, starts_here);
    while (found == texts.end() && start < block.size() && (block[start] == ' ' || block.substr(start, 2) == "\\\"")) {
      start += block[start] == ' ' ? 1 : 2;
      found = std::ranges::find_if(texts, starts_here);
    }
    kept.append(block.data(), start);
    block.remove_prefix(start);
    if (found == texts.end()) continue;
    storage::TextSource& hole = *piece.add_holes();
    hole.set_memory(found->second);
    hole.set_fingerprint(Fingerprint(found->first));
    kept.push_back(kHole);
    block.remove_prefix(found->first.size());
  }
  absl::StrAppend(&kept, block);
}

std::string Filled(const storage::Piece& piece, absl::FunctionRef<absl::string_view(int)> filling) {
  std::string filled;
  absl::string_view rest = piece.value();
  size_t at = 0;
  for (int hole = 0; hole < piece.holes_size() && (at = rest.find(kHole)) != absl::string_view::npos; ++hole) {
    absl::StrAppend(&filled, rest.substr(0, at), filling(hole));
    rest.remove_prefix(at + 1);
  }
  absl::StrAppend(&filled, rest);
  return filled;
}

absl::StatusOr<FilledBody> FillHoles(Transaction& txn, const SessionKey& key, const Pieces& pieces) {
  Fillings from_log;
  Fillings from_memory;
  Fillings from_knowledge;
  std::set<int64_t> sequences;
  std::set<int64_t> memories;
  for (const PieceRef& each : pieces) {
    for (const storage::TextSource& hole : each.piece->holes()) {
      if (hole.has_chunk()) {
        RETURN_IF_ERROR(ReadFromChunk(txn, key.tenant, hole, from_knowledge));
        continue;
      }
      (hole.has_memory() ? from_memory : from_log).try_emplace(hole.fingerprint());
      hole.has_memory() ? memories.insert(hole.memory()) : sequences.insert(hole.sequence());
    }
  }
  RETURN_IF_ERROR(ReadFromLog(txn, key, sequences, from_log));
  const auto offer = [&](const storage::Memory& memory) {
    if (!memory.has_withheld()) Offer(Disarmed(Label::kMemory, memory.text()), from_memory);
  };
  RETURN_IF_ERROR(
      ReadMemories(txn, key, std::vector(memories.begin(), memories.end()), "",
                   [&](const storage::Memory& memory, const std::optional<Vector>& /*vector*/) { offer(memory); }));
  // One that was given another id keeps the name that it had from its first.
  for (const int64_t id : memories) {
    if (std::ranges::all_of(from_memory, [](const auto& filling) { return filling.second.has_value(); })) break;
    ASSIGN_OR_RETURN(const auto renamed, ReadNamedMemory(txn, key, absl::StrCat(kGeneratedNamePrefix, id)));
    if (renamed) offer(*renamed);
  }
  // A fork gives its memories new ids.
  if (std::ranges::any_of(from_memory, [](const auto& filling) { return !filling.second; }))
    RETURN_IF_ERROR(ReadMemoriesOfForks(txn, key, offer));
  FilledBody body;
  SharedPieces shared(txn, key);
  for (const PieceRef& each : pieces) {
    const storage::Piece* piece = each.piece;
    body.redacted |= piece->redacted();
    if (piece->has_shared()) {
      ASSIGN_OR_RETURN(body.values.emplace_back(), shared.ValueOf(piece->shared()));
      continue;
    }
    body.values.push_back(Filled(*piece, [&](int at) -> absl::string_view {
      const storage::TextSource& hole = piece->holes(at);
      const std::optional<std::string>& text = (hole.has_memory()  ? from_memory
                                                : hole.has_chunk() ? from_knowledge
                                                                   : from_log)[hole.fingerprint()];
      if (text) return *text;
      body.redacted = true;
      return "[deleted]";
    }));
  }
  return body;
}

}  // namespace contextd
