#include "memory/calls/shared_pieces.h"

#include "base/fingerprint.h"
#include "base/json.h"
#include "base/status.h"
#include "memory/store/tables/texts.h"

namespace contextd {
namespace {

// Some formats have it as the first messages.
bool IsSystemPrompt(const storage::Piece& piece) {
  if (piece.member() != storage::MEMBER_CONVERSATION) return piece.member() == storage::MEMBER_SYSTEM;
  const Json item = Json::Parse(piece.value()).value_or(Json{});
  return item["role"].text == "system" || item["role"].text == "developer";
}

}  // namespace

std::vector<storage::SharedText> SharePieces(BodySteps& steps) {
  std::vector<storage::Piece*> prompt;
  std::vector<storage::Piece*> tools;
  bool opening = true;
  for (storage::BodyStep& step : steps) {
    if (!step.has_piece()) continue;
    storage::Piece& piece = *step.mutable_piece();
    const bool said = piece.member() == storage::MEMBER_CONVERSATION;
    const bool instructs = (opening || !said) && IsSystemPrompt(piece);
    opening &= !said || instructs;
    if (!piece.holes().empty() || !piece.origins().empty()) continue;
    if (instructs || piece.member() == storage::MEMBER_TOOLS) (instructs ? prompt : tools).push_back(&piece);
  }
  std::vector<storage::SharedText> texts;
  for (const std::vector<storage::Piece*>* group : {&prompt, &tools}) {
    storage::SharedText text;
    for (const storage::Piece* piece : *group) text.mutable_pieces()->append(piece->value());
    if (text.pieces().size() < kShortestSharedText) continue;
    const uint64_t digest = Fingerprint(text.SerializeAsString());
    int64_t offset = 0;
    for (storage::Piece* piece : *group) {
      storage::SharedSpan& span = *piece->mutable_shared();
      span.set_digest(digest);
      span.set_offset(offset);
      span.set_size(std::ssize(piece->value()));
      offset += span.size();
      piece->clear_value();
    }
    texts.push_back(std::move(text));
  }
  return texts;
}

absl::StatusOr<std::string> SharedPieces::ValueOf(const storage::SharedSpan& span) {
  if (!texts_.contains(span.digest())) {
    ASSIGN_OR_RETURN(storage::SharedText text, ReadText(txn_, user_, span.digest()));
    texts_[span.digest()] = std::move(*text.mutable_pieces());
  }
  const std::string& text = texts_[span.digest()];
  if (span.offset() < 0 || span.offset() > std::ssize(text))
    return absl::DataLossError("the store holds a damaged call");
  return text.substr(span.offset(), span.size());
}

}  // namespace contextd
