#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/json.h"
#include "contextd/v1/message.pb.h"

namespace contextd {

// Makes one reply of several rounds, leaving out the calls to some tools, which are answered between rounds.
class Joiner {
 public:
  Joiner(v1::Format format, std::set<std::string> hidden) : format_(format), hidden_(std::move(hidden)) {}

  // What the client is to get of a chunk now, if anything. Those that end a round are held.
  std::optional<Json> Filter(Json chunk);
  // The same for a whole response, which is always held.
  void AddWhole(Json response);

  // Whether the round called hidden tools and no others, so that the model must be asked again.
  bool goes_on() const { return hid_call_ && !showed_call_; }
  void BeginRound();
  // What was held of the last round: its closing chunks, or the joined response.
  std::vector<Json> Finish();

 private:
  enum class Fate : uint8_t { kShown, kHeld, kDropped };

  Fate FilterChat(Json& chunk);
  Fate FilterAnthropic(Json& event);
  Fate FilterResponses(Json& event);
  Fate FilterGemini(Json& chunk);
  // Notes a block, an item, a part or a call that begins. True if the client is not to see it.
  bool Hides(const Json& piece);
  // Gives an event its place in the joined reply. `opening` is the piece, if this event begins it. False if it is
  // hidden.
  bool Renumber(Json& event, absl::string_view key, const Json& opening);
  // Takes hidden calls out of a list, and puts the earlier rounds' pieces before the rest.
  void JoinList(Json& list);

  const v1::Format format_;
  const std::set<std::string> hidden_;
  bool first_round_ = true;
  bool hid_call_ = false;
  bool showed_call_ = false;
  // This round's positions in the joined reply. A hidden piece has none.
  std::map<std::string, std::optional<int64_t>> places_;
  // Of the last chat call at each index.
  std::map<std::string, std::string> ids_;
  int64_t pieces_ = 0;
  int64_t events_ = 0;
  std::vector<Json> held_;
  Json earlier_;
};

}  // namespace contextd
