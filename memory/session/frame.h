#pragma once

#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "contextd/storage/frame.pb.h"

namespace contextd {

// A change to a session's frame, which holds the decisions behind its last request. Each part is filled by the step
// that is named beside it, and a part that is left empty changes nothing.
struct FrameEdit {
  // What stays the same through an epoch. See AdoptSetting.
  struct Prefix {
    storage::Setting setting;
    std::vector<std::string> offered_tools;
    bool routed = false;
  };

  // What the gate decided for the live turn. See PlaceMemories.
  struct Recall {
    v1::GateDecision gate = v1::GATE_DECISION_UNSPECIFIED;
    std::vector<std::string> missing_profile_fields;
  };

  // Which signed reasoning may still be sent. See BindReasoning.
  struct Reasoning {
    uint64_t prefix = 0;
    int64_t from = 0;
    uint64_t imported_under = 0;
  };

  // The request that is going out. It takes the frame's causes with it. See CloseFrame.
  struct Sent {
    int64_t epoch = 0;
    int64_t through = 0;
    int64_t live_sequence = 0;
    std::vector<uint32_t> blocks;
    int shared = 0;
    int estimate = 0;
  };

  // How far summaries have been asked for. See RequestSummaries.
  struct Drafts {
    int64_t through = 0;
    int64_t under = 0;
  };

  // Whether it can change which messages a request holds.
  bool ChangesMessages(const storage::Frame& frame) const;

  // The session now ends at this message.
  std::optional<int64_t> rewind_to;
  // The next request starts an epoch for these reasons.
  std::vector<v1::EpochCause> causes;

  // Positions in the frame as it was before the edit, in rising order. See FindInjections.
  std::vector<int> removed_injections;
  // Each replaces one of its kind that was made with no message since. See Inject.
  std::vector<storage::Injection> added_injections;
  // These memories no longer exist, and leave every injection.
  std::vector<int64_t> deleted_memories;
  // The live turn goes through the gate again, as if it were new.
  bool invalidates_recall = false;

  std::optional<Prefix> prefix;
  std::optional<Recall> recall;
  std::optional<Reasoning> reasoning;
  std::optional<Sent> sent;
  std::optional<Drafts> drafts;
  // See AskForOwnSummary. A fold or a redaction drops it.
  bool drops_own_summary = false;
  std::optional<storage::OwnSummary> own_summary;
  // See Payoff.
  std::optional<int64_t> rent;
  // See Exchanges::Accept.
  std::optional<storage::Refusals> refusals;
  // See RequestFacts.
  std::optional<int64_t> facts_through;

  // The last request's estimate has been compared with its bill, or never can be. See Calibrate.
  bool drops_estimate = false;
  std::optional<int> calibration;

  // See ConsultAnswerCache.
  bool drops_cacheable = false;
  std::optional<storage::Cacheable> cacheable;
  std::optional<int64_t> cached_reply;
};

// The only function that writes a frame. Call it through Session::Apply.
void ApplyFrameEdit(FrameEdit edit, storage::Frame& frame);

// The positions of the injections that match, for FrameEdit::removed_injections.
std::vector<int> FindInjections(const storage::Frame& frame,
                                absl::FunctionRef<bool(const storage::Injection&)> matches);

// Injections that follow the same message are sent in rising order of this.
int InjectionOrder(storage::InjectionKind kind);

}  // namespace contextd
