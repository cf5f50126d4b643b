#pragma once

#include <string>
#include <vector>

#include "contextd/storage/frame.pb.h"
#include "memory/long_term/memory_index.h"
#include "retrieval/passages.h"
#include "service/formats/model.h"

// Fills the retrieved slot.
namespace contextd {

// In the order they were said, under their dates.
std::string MemoryBlock(std::vector<MemoryPtr> memories);

// The best of `ranked` whose block fits `room`.
std::vector<MemoryPtr> ChooseMemories(const std::vector<Recalled>& ranked, const v1::RetrievalOptions& options,
                                      int room, const Model& model);

// The pinned documents, whole, then the best passages of the other documents and the chunks of knowledge in what they
// leave of the budget. The text is empty if nothing is sent.
storage::Injection ChooseDocuments(const google::protobuf::RepeatedPtrField<v1::Document>& documents,
                                   const std::vector<Recalled>& chunks, const Question& question,
                                   PassageOptions options, const Model& model);

}  // namespace contextd
