#include "service/engine/choose/documents.h"

#include <algorithm>
#include <deque>
#include <limits>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "retrieval/passages.h"
#include "service/assembly/slots/retrieved.h"

namespace contextd {
namespace {

std::string SourceLine(const v1::Document& document) {
  std::string line = document.id().empty() ? "" : absl::StrCat("[", document.id(), "]");
  for (const std::string* part : {&document.title(), &document.url()}) {
    if (!part->empty()) absl::StrAppend(&line, line.empty() ? "" : " ", *part);
  }
  return line + "\n";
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

// So that a reader can tell it from an older reply in memory.
std::string DatedLine(const v1::Document& document, const storage::Memory* chunk) {
  std::string line = SourceLine(document);
  if (chunk != nullptr && chunk->time() > 0)
    line.insert(line.size() - 1,
                absl::FormatTime(" (updated %F)", absl::FromUnixMicros(chunk->time()), absl::UTCTimeZone()));
  return line;
}

void Cite(const v1::Document& document, const std::string& collection, const std::string& heading,
          storage::Injection& injection) {
  if (!collection.empty() && std::ranges::any_of(injection.citations(), [&](const v1::Citation& each) {
        return each.collection() == collection && each.document_id() == document.id();
      }))
    return;
  v1::Citation& citation = *injection.add_citations();
  citation.set_collection(collection);
  citation.set_document_id(document.id());
  citation.set_title(document.title());
  citation.set_url(document.url());
  if (heading != document.title()) citation.set_heading(heading);
}

// A past call keeps where the words came from, and not the words, so that they go with their document.
void NoteQuotations(const Passage& passage, const storage::Memory& chunk, storage::Injection& injection) {
  for (const absl::string_view spaced : absl::StrSplit(passage.text, "…", absl::SkipWhitespace())) {
    const std::string part(absl::StripAsciiWhitespace(spaced));
    const std::string sent = Disarmed(Label::kDocuments, part);
    const size_t from = injection.quotations().empty()
                            ? 0
                            : injection.quotations().rbegin()->at() + injection.quotations().rbegin()->sent_size();
    const size_t offset = chunk.text().find(part);
    const size_t at = injection.text().find(sent, from);
    if (offset == std::string::npos || at == std::string::npos) continue;
    storage::Quotation& quotation = *injection.add_quotations();
    quotation.set_chunk(chunk.id());
    quotation.set_offset(static_cast<int>(offset));
    quotation.set_size(static_cast<int>(part.size()));
    quotation.set_at(static_cast<int>(at));
    quotation.set_sent_size(static_cast<int>(sent.size()));
  }
}

void NoteOmissions(absl::Span<const Source> candidates, const Passages& passages, storage::Injection& injection) {
  std::map<v1::OmissionReason, v1::Omission> omissions;
  for (const auto& [document, prior, is_chunk] : candidates) {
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

PassageOptions OptionsFor(const Chooser& chooser, const Question& question) {
  const v1::RetrievalOptions& given = chooser.input.agent.settings().retrieval();
  PassageOptions options{.max_passages = given.max_passages(), .passage_tokens = given.passage_tokens()};
  options.chunk_tokens =
      (chooser.input.agent.definition().retrieval().has_passage_tokens() ? 1 : 2) * options.passage_tokens;
  if (chooser.reranker != nullptr && (!given.has_rerank() || given.rerank())) {
    options.rerank = [&](absl::Span<const absl::string_view> texts) {
      return chooser.reranker->Score(chooser.call, question.Joined(), texts).value_or(std::vector<float>());
    };
  }
  if (chooser.chat != nullptr && chooser.input.agent.definition().chat_server().pick_sentences()) {
    options.pick_sentences = [&](const std::vector<std::string>& sentences) {
      return chooser.chat->Pick(chooser.call, ChatTask::Named("sentences"), question.Joined(), sentences)
          .value_or(std::vector<size_t>());
    };
  }
  return options;
}

}  // namespace

storage::Injection ChooseDocuments(const Chooser& chooser, const std::vector<Recalled>& chunks,
                                   const Question& question, int room) {
  const auto& documents = chooser.input.request.documents();
  const Model& model = chooser.input.model;
  PassageOptions options = OptionsFor(chooser, question);
  storage::Injection injection;
  injection.set_kind(storage::INJECTION_KIND_DOCUMENTS);
  options.budget = room - Framing(Label::kDocuments, model);
  std::vector<std::string> pinned;
  for (const v1::Document& document : documents) {
    if (!document.pinned()) continue;
    options.budget -= model.counter.Count(pinned.emplace_back(SourceLine(document) + document.text())) + 1;
    Cite(document, "", "", injection);
  }

  std::vector<Source> sources = CallersSources(documents);
  std::deque<v1::Document> known;
  absl::flat_hash_map<const v1::Document*, const storage::Memory*> chunk_of;
  for (const Recalled& chunk : chunks) {
    sources.push_back({&known.emplace_back(AsDocument(*chunk.memory)),
                       chunks.front().score > 0 ? chunk.score / chunks.front().score : 0, /*is_chunk=*/true});
    chunk_of[&known.back()] = chunk.memory.get();
  }

  const auto block = [&](const std::vector<Passage>& passages) {
    std::vector<std::string> texts = pinned;
    std::string last;
    for (const Passage& passage : passages) {
      const storage::Memory* chunk = chunk_of[passage.document];
      const std::string line = DatedLine(*passage.document, chunk);
      texts.push_back((std::exchange(last, line) == line && chunk != nullptr ? "…\n" : line) + passage.text);
    }
    return texts.empty() ? "" : Block(Label::kDocuments, absl::StrJoin(texts, "\n"));
  };
  const Passages passages = SelectPassages(
      question, sources, options, model.counter,
      [&](const v1::Document& document) { return model.counter.Count(DatedLine(document, chunk_of[&document])); },
      [&](const std::vector<Passage>& chosen) { return MessageFits(block(chosen), room, model); });
  injection.set_text(block(passages.chosen));
  NoteOmissions(absl::MakeSpan(sources).first(sources.size() - chunks.size()), passages, injection);
  int spared = 0;
  for (const v1::Document& document : documents) spared += document.pinned() ? 0 : model.counter.Count(document.text());
  for (const Passage& passage : passages.chosen) {
    const storage::Memory* chunk = chunk_of[passage.document];
    Cite(*passage.document, chunk != nullptr ? chunk->memory_namespace() : "", passage.heading, injection);
    if (chunk == nullptr) {
      spared -= model.counter.Count(passage.text);
    } else {
      injection.add_chunks(chunk->id());
      NoteQuotations(passage, *chunk, injection);
    }
  }
  injection.set_spared_tokens(std::max(spared, 0));
  return injection;
}

}  // namespace contextd
