#include "memory/calls/differ.h"

#include <google/protobuf/util/json_util.h>

#include "absl/strings/ascii.h"
#include "base/fingerprint.h"

namespace contextd {
namespace {

// Where in a body a piece stands.
struct Place {
  storage::Member member = storage::MEMBER_UNSPECIFIED;
  bool in_array = false;
};

storage::Member MemberNamed(absl::string_view name) {
  if (name == "messages" || name == "input" || name == "contents") return storage::MEMBER_CONVERSATION;
  if (name == "instructions" || absl::StartsWith(name, "system")) return storage::MEMBER_SYSTEM;
  return name == "tools" ? storage::MEMBER_TOOLS : storage::MEMBER_UNSPECIFIED;
}

bool EndsValue(char c) { return c == ',' || c == ']' || c == '}' || absl::ascii_isspace(c); }

// The offset of the next value, with `place` moved to it.
size_t LeadEnd(absl::string_view json, Place& place) {
  for (size_t at = 0; at < json.size(); ++at) {
    if (place.in_array) {
      if (!EndsValue(json[at])) return at;
      place.in_array = json[at] != ']';
    } else if (json[at] == '"') {
      const size_t end = StringEnd(json, at);
      place.member = MemberNamed(json.substr(at + 1, end - at - 2));
      at = std::min(json.find_first_not_of(": \t\r\n", end), json.size());
      place.in_array = json.substr(at, 1) == "[";
      if (!place.in_array) return at;
    }
  }
  return json.size();
}

size_t ValueEnd(absl::string_view json, size_t at) {
  for (int depth = 0; at < json.size() && (depth > 0 || !EndsValue(json[at]));) {
    const char c = json[at];
    depth += c == '{' || c == '[' ? 1 : c == '}' || c == ']' ? -1 : 0;
    at = c == '"' ? StringEnd(json, at) : at + 1;
  }
  return at;
}

class Differ {
 public:
  Differ(const Pieces& before, Sources& sources) : before_(before), sources_(sources) {}

  // The earlier piece that follows the one just copied, which most often comes next. It may be null.
  const PieceRef* expected() const { return next_ < before_.size() ? &before_[next_] : nullptr; }

  // Copies the earlier piece with that fingerprint and place. False if there is none.
  bool Copy(uint64_t fingerprint, Place place) {
    const auto fits = [&](const PieceRef* old) {
      return old != nullptr && old->fingerprint == fingerprint && old->member == place.member &&
             old->in_array == place.in_array && (old->settled || sources_.IsIntact(*old->piece));
    };
    size_t at = next_;
    if (!fits(expected())) {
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
    piece.set_size(static_cast<int64_t>(lead.size() + value.size()));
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

BodySteps DifferJson(const Pieces& before, absl::string_view body, Sources& sources) {
  Differ differ(before, sources);
  for (Place place; !body.empty();) {
    if (const PieceRef* next = differ.expected()) {
      const size_t size = next->size;
      const Place there{next->member, next->in_array};
      if (size > 0 && size < body.size() && EndsValue(body[size]) &&
          Fingerprint(body.substr(0, size)) == next->fingerprint && differ.Copy(next->fingerprint, there)) {
        place = there;
        body.remove_prefix(size);
        continue;
      }
    }
    const size_t lead = LeadEnd(body, place);
    const absl::string_view piece = body.substr(0, ValueEnd(body, lead));
    const uint64_t fingerprint = Fingerprint(piece);
    if (!differ.Copy(fingerprint, place)) differ.Add(piece.substr(0, lead), piece.substr(lead), fingerprint, place);
    body.remove_prefix(piece.size());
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
