#include "service/formats/edit/edit.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "service/formats/dialects/dialect.h"
#include "service/formats/edit/items.h"

namespace contextd {
namespace {

// One item of the conversation that goes out.
struct Item {
  // Its position among the client's items. Unset for one that contextd wrote.
  std::optional<size_t> source;
  // Unset while it is the client's bytes.
  std::optional<Json> edited;
};

// Everything but the conversation's items stays as the client wrote it, white space included.
PiecedBody Splice(const ClientRequest& client, const std::vector<Item>& items) {
  const auto bytes = [&](size_t begin, size_t end) { return client.text.substr(begin, end - begin); };
  PiecedBody body;
  size_t done = 0;
  for (const Json& member : client.json.items) {
    if (&member != &client.json[client.conversation]) {
      for (const Json& value : member.values()) {
        absl::StrAppend(&body.text, bytes(done, value.begin));
        body.Add(member, bytes(value.begin, done = value.end));
      }
      continue;
    }
    const absl::Span<const Json> given = member.values();
    const Json array = {.type = Json::Type::kArray, .key = member.key};
    absl::StrAppend(&body.text, bytes(done, given.front().begin), member.is_array() ? "" : "[");
    for (const Item& item : items) {
      const size_t at = item.source.value_or(0);
      if (&item != items.data()) absl::StrAppend(&body.text, at > 0 ? bytes(given[at - 1].end, given[at].begin) : ",");
      item.edited ? body.Add(array, item.edited->Dump()) : body.Add(array, bytes(given[at].begin, given[at].end));
    }
    if (!member.is_array()) body.text += ']';
    done = given.back().end;
  }
  body.Close(client.text.substr(done));
  return body;
}

class Editor {
 public:
  Editor(const ClientRequest& client, const Model& model) : client_(client), given_(client.items()), model_(model) {
    for (size_t at = 0; at < client.messages.front().item; ++at) items_.push_back({at});
  }

  // Writes messages of contextd's own.
  absl::Status AddOwn(absl::Span<const v1::Message* const> messages) {
    ASSIGN_OR_RETURN(Json body,
                     DialectOf(model_.format).Request({.messages = {messages.begin(), messages.end()}}, model_, {}));
    for (Json& item : body.Find(client_.conversation)->items) items_.push_back({.edited = std::move(item)});
    return absl::OkStatus();
  }

  // Adds messages that the client has in one item, or one message that it has in several.
  void AddCopies(absl::Span<const v1::Message* const> messages, absl::Span<const Treatment> treatments) {
    const ClientMessage& first = *treatments.front().copy;
    const ClientMessage* next = treatments.back().copy + 1;
    const bool all = first.before == 0 && next - &first == std::ssize(treatments) &&
                     (next == client_.messages.data() + client_.messages.size() || next->before == 0);
    if (all && std::ranges::none_of(treatments,
                                    [](const Treatment& each) { return each.changed || each.without_reasoning; })) {
      for (size_t at = first.item; at < first.item + first.items; ++at) items_.push_back({at});
      return;
    }
    for (size_t i = 0; i < messages.size(); ++i) {
      const ClientMessage& copy = *treatments[i].copy;
      std::vector<Json> items;
      for (size_t at = copy.item; at < copy.item + copy.items; ++at)
        items.push_back(all && messages.size() == 1 ? AsObject(at) : ShareOf(given_[at], copy.before));
      if (treatments[i].changed) ChangeMessage(*copy.message, *messages[i], model_.format, items);
      for (size_t at = 0; at < items.size(); ++at) {
        if (treatments[i].without_reasoning) RemoveReasoning(items[at]);
        if (items[at].is_null()) continue;
        if (i > 0 && !items_.empty() && items_.back().source == copy.item) {
          JoinShares(std::move(items[at]), model_.format, Open(items_.back()));
        } else {
          items_.push_back({copy.item + at, std::move(items[at])});
        }
      }
    }
  }

  void MarkLast(const Json& marker) {
    if (!items_.empty()) PutMarker(marker, model_.format, Open(items_.back()));
  }

  // The marker of an item that is left out goes to the block that stands for it, with its lifetime. Markers keep their
  // order, since a longer lifetime must come before a shorter.
  void MoveMarkers() {
    Item* stand_in = nullptr;
    size_t next = 0;
    for (Item& item : items_) {
      for (; next < item.source.value_or(0) && stand_in != nullptr; ++next) {
        const Json* lost = FindMarker(given_[next]);
        if (lost != nullptr) PutMarker(*lost, model_.format, Open(*std::exchange(stand_in, nullptr)));
      }
      if (item.source) next = item.source.value_or(0) + 1;
      if (!item.source && stand_in == nullptr && RoleOfItem(View(item)) == "user") stand_in = &item;
      if (stand_in != nullptr && FindMarker(View(item)) != nullptr) stand_in = nullptr;
    }
  }

  // A block goes inside the user's message that it stands beside, so that roles still alternate.
  void JoinNeighbours() {
    std::vector<Item> joined;
    for (Item& item : items_) {
      if (joined.empty() || !BelongTogether(joined.back(), item)) {
        joined.push_back(std::move(item));
      } else if (joined.back().source || !item.source) {
        JoinItems(std::move(Open(item)), Side::kBack, model_.format, Open(joined.back()));
      } else {
        JoinItems(std::move(Open(joined.back())), Side::kFront, model_.format, Open(item));
        joined.back() = std::move(item);
      }
    }
    items_ = std::move(joined);
  }

  bool changes_nothing() const {
    return items_.size() == given_.size() &&
           std::ranges::none_of(items_, [](const Item& item) { return item.edited.has_value(); });
  }

  PiecedBody Spliced() const { return Splice(client_, items_); }

  // For a change beyond the conversation. Only the items that open it can be changed in the result.
  Json Opened() const {
    Json body = Json::Object();
    for (const Json& member : client_.json.items) {
      body.items.push_back(member.key == client_.conversation ? Json{.type = Json::Type::kArray, .key = member.key}
                                                              : member);
    }
    std::vector<Json>& items = body.Find(client_.conversation)->items;
    for (Item item : items_) {
      const Json& view = View(item);
      const bool stays = !item.edited && view.is_object() && items.size() >= client_.messages.front().item;
      items.push_back(stays ? Json::Raw(client_.text.substr(view.begin, view.end - view.begin))
                            : std::move(Open(item)));
    }
    return body;
  }

 private:
  Json AsObject(size_t at) const { return given_[at].is_string() ? Spoken("user", given_[at]) : given_[at]; }
  const Json& View(const Item& item) const { return item.edited ? *item.edited : given_[item.source.value_or(0)]; }
  Json& Open(Item& item) const {
    return item.edited ? *item.edited : item.edited.emplace(AsObject(item.source.value_or(0)));
  }

  bool BelongTogether(const Item& first, const Item& second) const {
    if (first.source && second.source) return first.source == second.source;
    // The provider may go by an item's id, and not by its content.
    const auto takes_more = [&](const Item& item) {
      return View(item).is_string() || (RoleOfItem(View(item)) == "user" && View(item)["id"].is_null());
    };
    return takes_more(first) && takes_more(second);
  }

  const ClientRequest& client_;
  const absl::Span<const Json> given_;
  const Model& model_;
  std::vector<Item> items_;
};

}  // namespace

absl::StatusOr<std::optional<PiecedBody>> EditRequest(const ClientRequest& client, const Prompt& prompt,
                                                      absl::Span<const Treatment> treatments,
                                                      const Amendments& amendments, const Model& model,
                                                      const Params& params) {
  const absl::Span<const v1::Message* const> messages = prompt.messages;
  const size_t first = messages.front()->role() == v1::ROLE_SYSTEM && messages.front()->sequence() == 0 ? 1 : 0;
  Json marked = Json::Object();
  AddCacheControl(params, marked);
  const Json& marker = marked.items.front();
  Editor editor(client, model);
  for (size_t at = first, end = at; at < messages.size(); at = end) {
    const ClientMessage* copy = treatments[at].copy;
    const auto goes_with_it = [&](const ClientMessage* other) {
      return copy != nullptr && other != nullptr ? other->item == copy->item : other == copy;
    };
    while (end < messages.size() && goes_with_it(treatments[end].copy)) ++end;
    if (copy != nullptr) {
      editor.AddCopies(messages.subspan(at, end - at), treatments.subspan(at, end - at));
    } else {
      RETURN_IF_ERROR(editor.AddOwn(messages.subspan(at, end - at)));
    }
    if (prompt.marks.lower_bound(at) != prompt.marks.lower_bound(end)) editor.MarkLast(marker);
  }
  if (client.has_markers) editor.MoveMarkers();
  editor.JoinNeighbours();
  const bool marks_prompt = first == 1 && prompt.marks.contains(0);
  if (marks_prompt || amendments.any()) {
    Json body = editor.Opened();
    ASSIGN_OR_RETURN(const bool amended,
                     Amend(amendments, prompt, marks_prompt ? &marker : nullptr, model, params, body));
    if (amended) return PiecedBody::Of(body);
  }
  return editor.changes_nothing() ? std::nullopt : std::optional(editor.Spliced());
}

std::optional<PiecedBody> WithoutReasoning(const ClientRequest& client, size_t items) {
  std::vector<Item> kept;
  bool any = false;
  for (size_t at = 0; at < client.items().size(); ++at) {
    Json item = at < items ? client.items()[at] : Json{};
    const bool changed = RemoveReasoning(item);
    any |= changed;
    if (!changed || !item.is_null()) kept.push_back({at, changed ? std::optional(std::move(item)) : std::nullopt});
  }
  return any ? std::optional(Splice(client, kept)) : std::nullopt;
}

}  // namespace contextd
