#include "service/assembly/retrieved.h"

#include <algorithm>
#include <map>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "retrieval/passages.h"
#include "retrieval/text/blocks.h"

namespace contextd {
namespace {

std::string DateLine(const storage::Memory& memory) {
  return absl::FormatTime("[%Y-%m-%d]", absl::FromUnixMicros(memory.time()), absl::UTCTimeZone());
}

std::string MemoryLine(const storage::Memory& memory) { return absl::StrCat(memory.speaker(), ": ", memory.text()); }

std::string SourceLine(const v1::Document& document) {
  std::string line = document.id().empty() ? "" : absl::StrCat("[", document.id(), "]");
  for (const std::string* part : {&document.title(), &document.url()}) {
    if (!part->empty()) absl::StrAppend(&line, line.empty() ? "" : " ", *part);
  }
  return line + "\n";
}

// What a message with an empty block costs.
int Framing(Label label, const Model& model) {
  return model.facts->overhead().message() + model.counter.Count(Block(label, ""));
}

bool MessageFits(const std::string& text, int room, const Model& model) {
  return model.counter.Fits(text, room - model.facts->overhead().message());
}

void NoteOmissions(const std::vector<const v1::Document*>& candidates, const Passages& passages,
                   storage::Injection& injection) {
  std::map<v1::OmissionReason, v1::Omission> omissions;
  for (const v1::Document* document : candidates) {
    const auto sent = std::ranges::find(passages.chosen, document, &Passage::document);
    if (sent != passages.chosen.end() && sent->whole) continue;
    const v1::OmissionReason reason = sent != passages.chosen.end() ? v1::OMISSION_REASON_DOCUMENT_EXCERPTED
                                      : std::ranges::count(passages.duplicates, document) > 0
                                          ? v1::OMISSION_REASON_DOCUMENT_DUPLICATE
                                          : v1::OMISSION_REASON_DOCUMENT_NOT_SELECTED;
    omissions[reason].set_reason(reason);
    omissions[reason].add_names(document->id());
  }
  for (auto& [reason, omission] : omissions) *injection.add_omissions() = std::move(omission);
}

}  // namespace

std::string MemoryBlock(std::vector<MemoryPtr> memories) {
  std::ranges::sort(memories, {}, [](const MemoryPtr& memory) { return std::pair(memory->time(), memory->id()); });
  std::vector<std::string> lines;
  std::string date;
  for (const MemoryPtr& memory : memories) {
    if (std::string next = DateLine(*memory); next != date) lines.push_back(date = std::move(next));
    lines.push_back(MemoryLine(*memory));
  }
  return Block(Label::kMemory, absl::StrJoin(lines, "\n"));
}

std::vector<MemoryPtr> ChooseMemories(const std::vector<Recalled>& ranked, const v1::RetrievalOptions& options,
                                      int room, const Model& model) {
  constexpr int kShortestLine = 8;
  std::vector<MemoryPtr> chosen;
  absl::flat_hash_set<std::string> written;
  int left = room - Framing(Label::kMemory, model);
  for (const Recalled& found : ranked) {
    if (left < kShortestLine || (options.max_memories() > 0 && std::ssize(chosen) >= options.max_memories())) break;
    std::string line = MemoryLine(*found.memory) + "\n";
    std::string date = DateLine(*found.memory) + "\n";
    const int cost = model.counter.Count(line) + (written.contains(date) ? 0 : model.counter.Count(date));
    if (cost > left || !written.insert(std::move(line)).second) continue;
    written.insert(std::move(date));
    left -= cost;
    chosen.push_back(found.memory);
  }
  while (!chosen.empty() && !MessageFits(MemoryBlock(chosen), room, model)) chosen.pop_back();
  return chosen;
}

storage::Injection ChooseDocuments(const google::protobuf::RepeatedPtrField<v1::Document>& documents,
                                   absl::string_view query, const v1::RetrievalOptions& options, int room,
                                   const Model& model) {
  std::vector<std::string> pinned;
  std::vector<const v1::Document*> candidates;
  PassageOptions limits{options.max_passages(), options.passage_tokens(), room - Framing(Label::kDocuments, model)};
  for (const v1::Document& document : documents) {
    if (document.pinned()) {
      limits.budget -= model.counter.Count(pinned.emplace_back(SourceLine(document) + document.text())) + 1;
    } else {
      candidates.push_back(&document);
    }
  }
  storage::Injection injection;
  injection.set_kind(storage::INJECTION_KIND_DOCUMENTS);
  // Counts do not add up exactly across joins, so ask for less until the block fits.
  for (;; limits.budget -= std::max(4, limits.budget / 10)) {
    const Passages passages =
        SelectPassages(query, candidates, limits, model.counter,
                       [&](const v1::Document& document) { return model.counter.Count(SourceLine(document)); });
    std::vector<std::string> texts = pinned;
    for (const Passage& passage : passages.chosen) texts.push_back(SourceLine(*passage.document) + passage.text);
    injection.set_text(texts.empty() ? "" : Block(Label::kDocuments, absl::StrJoin(texts, "\n")));
    if (passages.chosen.empty() || MessageFits(injection.text(), room, model)) {
      NoteOmissions(candidates, passages, injection);
      return injection;
    }
  }
}

}  // namespace contextd
