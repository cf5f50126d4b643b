#include "memory/session/pieces.h"

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "memory/session/credentials.h"

namespace contextd {
namespace {

storage::Member MemberNamed(absl::string_view name) {
  if (name == "messages" || name == "input" || name == "contents") return storage::MEMBER_CONVERSATION;
  if (name == "instructions" || absl::StartsWith(name, "system")) return storage::MEMBER_SYSTEM;
  return name == "tools" ? storage::MEMBER_TOOLS : storage::MEMBER_UNSPECIFIED;
}

}  // namespace

PieceBounds BoundsIn(const Json& member, size_t value, size_t end) {
  const storage::Member which = MemberNamed(member.key);
  return {value,
          end,
          which,
          member.is_array(),
          which == storage::MEMBER_UNSPECIFIED && HoldsCredentials(member.key),
          absl::EndsWithIgnoreCase(member.key, "url")};
}

std::vector<PieceBounds> PiecesOf(const Json& body, size_t size) {
  std::vector<PieceBounds> pieces;
  for (const Json& member : body.items) {
    PieceBounds bounds = BoundsIn(member, 0, 0);
    for (const Json& value : member.values()) {
      std::tie(bounds.value, bounds.end) = std::pair(value.begin, value.end);
      pieces.push_back(bounds);
    }
  }
  pieces.push_back({size, size});
  return pieces;
}

PiecedBody PiecedBody::Of(const Json& body) {
  PiecedBody written{.text = "{"};
  written.text.reserve(body.RoughSize());
  for (const Json& member : body.items) {
    absl::StrAppend(&written.text, &member == body.items.data() ? "" : ",", Quoted(member.key),
                    member.is_array() ? ":[" : ":");
    written.pieces.reserve(written.pieces.size() + member.items.size() + body.items.size());
    PieceBounds bounds = BoundsIn(member, 0, 0);
    for (const Json& value : member.values()) {
      if (&value != member.values().data()) written.text += ',';
      bounds.value = written.text.size();
      value.type == Json::Type::kRaw ? written.text += value.written() : written.text += value.Dump();
      bounds.end = written.text.size();
      written.pieces.push_back(bounds);
    }
    if (member.is_array()) written.text += ']';
  }
  written.Close("}");
  return written;
}

void PiecedBody::Add(const Json& member, absl::string_view value) {
  pieces.push_back(BoundsIn(member, text.size(), text.size() + value.size()));
  text.append(value.data(), value.size());
}

void PiecedBody::Close(absl::string_view punctuation) {
  text.append(punctuation.data(), punctuation.size());
  pieces.push_back({text.size(), text.size()});
}

}  // namespace contextd
