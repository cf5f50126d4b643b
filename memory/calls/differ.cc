#include "memory/calls/differ.h"

#include <google/protobuf/util/json_util.h>

#include "absl/strings/ascii.h"
#include "base/fingerprint.h"
#include "memory/session/credentials.h"

namespace contextd {
namespace {

// Where in a body a piece stands.
struct Place {
  storage::Member member = storage::MEMBER_UNSPECIFIED;
  bool in_array = false;
};

// Only a list of tools may have credentials inside a conversation. All else there is what somebody said.
std::optional<std::string> WithoutCredentials(absl::string_view value, const PieceBounds& bounds) {
  const bool said = bounds.member == storage::MEMBER_CONVERSATION;
  if (bounds.member == storage::MEMBER_SYSTEM || (said && !absl::StrContains(value, R"("tools")"))) return std::nullopt;
  Json json = Json::Parse(value).value_or(Json{});
  if (bounds.is_url) json.key = "url";
  Json* setting = said ? json.Find("tools") : &json;
  return setting != nullptr && WithholdCredentials(*setting, bounds.secret) ? std::optional(json.Dump()) : std::nullopt;
}

class Differ {
 public:
  Differ(const Pieces& before, Sources& sources) : before_(before), sources_(sources) {}

  // Copies the earlier piece with that fingerprint and place. False if there is none.
  bool Copy(uint64_t fingerprint, Place place) {
    const auto fits = [&](const PieceRef* old) {
      return old != nullptr && old->fingerprint == fingerprint && old->member == place.member &&
             old->in_array == place.in_array && (old->settled || sources_.IsIntact(*old->piece));
    };
    size_t at = next_;
    // The piece that follows the one just copied most often comes next.
    if (!fits(at < before_.size() ? &before_[at] : nullptr)) {
      IndexTheRest();
      const auto found = index_.find(fingerprint);
      if (found == index_.end() || !fits(&before_[found->second])) return false;
      at = found->second;
    }
    if (at != next_ || steps_.empty()) steps_.Add()->set_first(static_cast<int>(at));
    storage::BodyStep& step = *steps_.rbegin();
    step.set_count(step.count() + 1);
    next_ = at + 1;
    return true;
  }

  void Add(absl::string_view lead, absl::string_view value, uint64_t fingerprint, Place place) {
    storage::Piece& piece = *steps_.Add()->mutable_piece();
    piece.set_lead(lead.data(), lead.size());
    piece.set_fingerprint(fingerprint);
    piece.set_member(place.member);
    piece.set_in_array(place.in_array);
    sources_.Hollow(value, piece);
    next_ = kNone;
  }

  BodySteps Finish() && { return std::move(steps_); }

 private:
  static constexpr size_t kNone = std::numeric_limits<size_t>::max();

  // What the bodies open with is not looked for again.
  void IndexTheRest() {
    if (std::exchange(indexed_, true)) return;
    for (size_t at = next_; at < before_.size(); ++at) {
      index_.try_emplace(before_[at].fingerprint, at);
      sources_.AddFrom(*before_[at].piece);
    }
  }

  const Pieces& before_;
  Sources& sources_;
  BodySteps steps_;
  size_t next_ = 0;
  bool indexed_ = false;
  absl::flat_hash_map<uint64_t, size_t> index_;
};

}  // namespace

BodySteps DifferPieces(const Pieces& before, const PiecedBody& pieced, Sources& sources) {
  const absl::string_view body = pieced.text;
  Differ differ(before, sources);
  size_t start = 0;
  for (const PieceBounds& piece : pieced.pieces) {
    const Place place{piece.member, piece.in_array};
    const uint64_t fingerprint = Fingerprint(body.substr(start, piece.end - start));
    if (!differ.Copy(fingerprint, place)) {
      const absl::string_view value = body.substr(piece.value, piece.end - piece.value);
      const std::optional<std::string> withheld = WithoutCredentials(value, piece);
      differ.Add(body.substr(start, piece.value - start), withheld ? *withheld : value, fingerprint, place);
    }
    start = piece.end;
  }
  return std::move(differ).Finish();
}

BodySteps DifferTyped(const Pieces& before, const v1::AssembleContextResponse& reply, Sources& sources) {
  Differ differ(before, sources);
  std::string lead = R"({"messages":[)";
  std::string bytes;
  const auto add_all = [&](const auto& items, Place place) {
    for (const google::protobuf::Message& item : items) {
      item.SerializeToString(&bytes);
      if (const uint64_t fingerprint = Fingerprint(bytes, Fingerprint(lead)); !differ.Copy(fingerprint, place)) {
        std::string json;
        if (!google::protobuf::util::MessageToJsonString(item, &json).ok()) json.clear();
        // Protobuf escapes more characters than the texts in the log are spelled with.
        differ.Add(lead, Json::Parse(json).value_or(Json{}).Dump(), fingerprint, place);
      }
      lead.assign(1, ',');
    }
    if (!items.empty()) lead.clear();
  };
  add_all(reply.messages(), {storage::MEMBER_CONVERSATION, true});
  lead += R"(],"tools":[)";
  add_all(reply.tools(), {storage::MEMBER_TOOLS, true});
  lead += "]}";
  if (!differ.Copy(Fingerprint(lead), {})) differ.Add(lead, "", Fingerprint(lead), {});
  return std::move(differ).Finish();
}

absl::StatusOr<Pieces> ApplySteps(const Pieces& before, const BodySteps& steps) {
  Pieces pieces;
  pieces.reserve(before.size() + steps.size());
  for (const storage::BodyStep& step : steps) {
    if (step.first() < 0 || step.count() < 0 || int64_t{step.first()} + step.count() > std::ssize(before))
      return absl::DataLossError("the store holds a damaged call");
    pieces.insert(pieces.end(), before.begin() + step.first(), before.begin() + step.first() + step.count());
    if (step.has_piece()) pieces.emplace_back(step.piece());
  }
  return pieces;
}

}  // namespace contextd
