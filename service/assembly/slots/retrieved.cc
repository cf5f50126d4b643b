#include "service/assembly/slots/retrieved.h"

#include <algorithm>
#include <deque>
#include <limits>
#include <map>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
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

// The documents that are not pinned, with the caller's scores spread from 0 to 1.
std::vector<Source> CallersSources(const google::protobuf::RepeatedPtrField<v1::Document>& documents) {
  double lowest = std::numeric_limits<double>::max();
  double highest = std::numeric_limits<double>::lowest();
  for (const v1::Document& document : documents) {
    if (document.pinned() || !document.has_score()) continue;
    lowest = std::min(lowest, document.score() / 2);  // Halved, so that their difference cannot overflow.
    highest = std::max(highest, document.score() / 2);
  }
  std::vector<Source> sources;
  for (const v1::Document& document : documents) {
    if (document.pinned()) continue;
    const bool ranked = document.has_score() && highest > lowest;
    sources.push_back(
        {&document, ranked ? static_cast<float>(((document.score() / 2) - lowest) / (highest - lowest)) : 0});
  }
  return sources;
}

v1::Document AsDocument(const storage::Memory& chunk) {
  v1::Document document;
  document.set_id(chunk.source());
  document.set_text(chunk.text());
  document.set_title(chunk.title());
  document.set_url(chunk.url());
  return document;
}

void NoteOmissions(absl::Span<const Source> candidates, const Passages& passages, storage::Injection& injection) {
  std::map<v1::OmissionReason, v1::Omission> omissions;
  for (const auto& [document, prior] : candidates) {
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
                                   const std::vector<Recalled>& chunks, const Question& question,
                                   PassageOptions options, const Model& model) {
  storage::Injection injection;
  injection.set_kind(storage::INJECTION_KIND_DOCUMENTS);
  const int room = options.budget;
  options.budget -= Framing(Label::kDocuments, model);
  std::vector<std::string> pinned;
  for (const v1::Document& document : documents) {
    if (!document.pinned()) continue;
    options.budget -= model.counter.Count(pinned.emplace_back(SourceLine(document) + document.text())) + 1;
    injection.add_citations()->set_document_id(document.id());
  }

  std::vector<Source> sources = CallersSources(documents);
  std::deque<v1::Document> known;
  absl::flat_hash_map<const v1::Document*, const storage::Memory*> chunk_of;
  for (const Recalled& chunk : chunks) {
    sources.push_back({&known.emplace_back(AsDocument(*chunk.memory)), chunk.score / chunks.front().score});
    chunk_of[&known.back()] = chunk.memory.get();
  }

  const auto block = [&](const std::vector<Passage>& passages) {
    std::vector<std::string> texts = pinned;
    for (const Passage& passage : passages) texts.push_back(SourceLine(*passage.document) + passage.text);
    return texts.empty() ? "" : Block(Label::kDocuments, absl::StrJoin(texts, "\n"));
  };
  const Passages passages = SelectPassages(
      question, sources, options, model.counter,
      [&](const v1::Document& document) { return model.counter.Count(SourceLine(document)); },
      [&](const std::vector<Passage>& chosen) { return MessageFits(block(chosen), room, model); });
  injection.set_text(block(passages.chosen));
  NoteOmissions(absl::MakeSpan(sources).first(sources.size() - chunks.size()), passages, injection);
  int spared = 0;
  for (const v1::Document& document : documents) spared += document.pinned() ? 0 : model.counter.Count(document.text());
  for (const Passage& passage : passages.chosen) {
    if (!chunk_of.contains(passage.document)) spared -= model.counter.Count(passage.text);
    v1::Citation& citation = *injection.add_citations();
    citation.set_document_id(passage.document->id());
    if (const auto chunk = chunk_of.find(passage.document); chunk != chunk_of.end()) {
      citation.set_collection(chunk->second->memory_namespace());
      injection.add_chunks(chunk->second->id());
    }
  }
  injection.set_spared_tokens(std::max(spared, 0));
  return injection;
}

}  // namespace contextd
