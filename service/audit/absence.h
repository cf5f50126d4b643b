#pragma once

#include <string>

#include "contextd/storage/log.pb.h"
#include "contextd/storage/memory.pb.h"
#include "contextd/v1/calls.pb.h"
#include "retrieval/text/tokenizer.h"
#include "service/audit/phrase.h"

// Puts into words why a past call did not show something. `call` is that call's report.
namespace contextd {

struct Absence {
  // A further step.
  void Add(const Absence& more);

  // The steps that leave it out.
  std::string reason;
  // What would have kept it. Empty if nothing would.
  std::string setting;
  // That, as far as it is a change to the agent.
  Json patch = Json::Object();
};

void Leave(const Absence& absence, v1::Source& source);

Absence SaidLater();

// What became of a message at a fold.
struct FoldFate {
  // The call that first showed the fold, or 0 if that is not known.
  int64_t call = 0;
  // The record had a line with the phrase, but no room to show it.
  bool had_line = false;
};

// What the agent's options do to the phrase in a message before any budget does. Its reason is empty if nothing.
Absence ByOptions(const storage::LogEntry& entry, const Phrase& phrase, const storage::Setting& setting,
                  const TokenCounter& counter);

Absence FoldedAway(const storage::LogEntry& entry, FoldFate fate, const storage::Setting& setting,
                   const v1::GetCallResponse& call);

// For a message that was sent in another form.
Absence Changed(const v1::Omission& omission, Absence by_options, const storage::Setting& setting,
                const v1::GetCallResponse& call);

// For one that no step of contextd's touched.
Absence NotSent(const v1::GetCallResponse& call);

// For a memory from outside the session.
Absence NotRecalled(const storage::Memory& memory, const storage::Session& session, const v1::GetCallResponse& call);

}  // namespace contextd
