#pragma once

#include <vector>

#include "absl/container/btree_map.h"
#include "absl/types/span.h"
#include "service/assembly/input.h"
#include "service/assembly/render/message_renderer.h"

namespace contextd {

// Messages that stay or go together: a reply with the results of its calls and what the harness added, or any other
// message alone.
using Unit = absl::Span<const WindowMessage>;

std::vector<Unit> SplitUnits(const std::vector<WindowMessage>& window);

// Whether it holds calls, a result or a message from the harness.
bool IsExchange(Unit unit);

// Whether a person gave so much in it, or attached something, that a fold which keeps what was given sends the message
// itself. So it does with a long task that opens the conversation, whose wrapper is then kept too.
bool IsDocument(const WindowMessage& item);

// The first unit of the newest `turns` turns, or of all if there are fewer.
size_t StartOfTurns(const std::vector<Unit>& units, int turns);

// The newest message from a person in the window, or null.
const WindowMessage* LiveMessage(const std::vector<WindowMessage>& window);

// The sequence number of the live message, which is a person's newest, or 0 if there is none.
int64_t LiveSequence(const Session& session);

// Whether the log ends in a message that the model is to go on with.
bool EndsUnfinished(const Session& session);

// Part of a request, with what was done to it.
struct Rendering {
  std::vector<RenderedMessage> messages;
  std::vector<v1::Omission> omissions;
  std::vector<std::string> repairs;
  // The results that have none of their tool's fields.
  std::vector<const storage::LogEntry*> fields_unmatched;
  // The messages whose reasoning is withheld.
  std::vector<int64_t> withheld;
  // The newest message that refers to what only the provider holds, or 0.
  int64_t last_reference = 0;
  // What the agent's input options did to the newest user message.
  v1::InputReport input;
};

// Renders units under a session's cuts.
class UnitRenderer {
 public:
  UnitRenderer(const Session& session, const AssemblyInput& input);

  // Appends the unit in a shape that providers accept: every call has a result, and nothing comes between them. What
  // a proxy's client sent keeps its shape, and what it has dropped stays out.
  void Render(Unit unit, Rendering& out) const;
  int Tokens(Unit unit) const;

  absl::btree_map<int64_t, storage::Cut> cuts;
  int64_t reasoning_from;
  // See storage::Window.
  int64_t requests_from;

 private:
  // The person's message before this one, or null.
  const v1::Message* RequestBefore(int64_t sequence) const;

  // `items` are one message, or the messages of one reply.
  RenderOptions OptionsFor(Unit items) const;
  // False, having done nothing, if the client does not have the unit as the log has it.
  bool RenderInPlace(Unit unit, Rendering& out) const;
  void Report(const WindowMessage& item, const RenderResult& rendered, Rendering& out) const;

  const int64_t last_sequence_;
  // The replies between these two lean on one that is folded. See LeansOnEarlier.
  int64_t cut_off_from_ = 0;
  int64_t cut_off_through_ = 0;
  std::vector<const v1::Message*> requests_;
  const Agent& agent_;
  const Model& model_;
  const ClientRequest* const client_;
};

}  // namespace contextd
