#pragma once

#include <map>
#include <string>
#include <vector>

#include "memory/session/turn.h"
#include "service/agent/agent.h"

namespace contextd {

// Finds the repeated, stale and irrelevant tokens in the requests of recorded conversations.
class TrafficAudit {
 public:
  TrafficAudit(const Agent& agent, const Model& model) : agent_(agent), model_(model) {}

  // Learns which tools were called, and which fields of their results were quoted.
  void AddConversation(const Turn& all);
  // `request` is in typed messages.
  void AddCall(const v1::AssembleContextResponse& request);

  std::vector<v1::Finding> Findings() const;

 private:
  struct Field {
    size_t bytes = 0;
    bool quoted = false;
  };
  struct ToolUse {
    bool called = false;
    // Over all calls.
    int64_t offered_tokens = 0;
    int64_t result_tokens = 0;
    // By dotted path.
    std::map<std::string, Field> fields;
  };

  // By the tool's declared name, or the one that it is sent under.
  ToolUse& UseOf(const std::string& name);
  void AddUnusedTools(std::vector<v1::Finding>& findings) const;
  void AddUnquotedFields(std::vector<v1::Finding>& findings) const;

  const Agent& agent_;
  const Model& model_;
  std::map<std::string, ToolUse> tools_;
  int64_t calls_ = 0;
  int64_t repeated_ = 0;
  int64_t stale_ = 0;
};

// `sizes` are the tokens of each conversation.
v1::HistoryAdvice AdviseHistory(std::vector<int64_t> sizes, const Model& model);

}  // namespace contextd
