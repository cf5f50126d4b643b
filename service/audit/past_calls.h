#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "contextd/storage/log.pb.h"
#include "contextd/v1/calls.pb.h"
#include "contextd/v1/catalog.pb.h"
#include "memory/summary/quote/tool_use.h"

namespace contextd {

// Finds what the calls that an agent has made wasted. Give it each session's messages, and then its calls, in order.
class PastCallsAudit {
 public:
  void BeginSession(const DeclaredTools& declared);
  void AddMessage(const storage::LogEntry& entry);
  void AddCall(const v1::GetCallResponse& report, const v1::Model& model);

  // The most costly first.
  std::vector<v1::Finding> Findings() const;

 private:
  struct Tally {
    void Add(int64_t more) {
      ++times;
      tokens += more;
    }
    int64_t times = 0;
    int64_t tokens = 0;
  };

  struct Result {
    int64_t sequence = 0;
    int64_t call_sequence = 0;
    int tokens = 0;
    std::string tool;
    // The call, in a few words.
    std::string title;
    // The message that last held the same thing, or 0.
    int64_t repeats = 0;
  };

  struct ToolCost {
    // Over all the requests that carried its results.
    int64_t tokens = 0;
    Result largest;
  };

  void AddResult(const storage::LogEntry& entry, const v1::ToolCall& made);
  void AddSent(const v1::GetCallResponse& report, const v1::Model& model);
  void AddCacheBreak(const v1::Call& call, const v1::Model& model);

  // Of the session in hand.
  DeclaredTools declared_;
  std::map<std::pair<int64_t, int>, v1::ToolCall> open_;
  std::vector<Result> results_;
  // The newest message with each result, and with the text of each file that has not changed since.
  absl::flat_hash_map<uint64_t, int64_t> last_result_;
  absl::flat_hash_map<std::string, int64_t> last_read_;
  v1::Call previous_;

  int64_t calls_ = 0;
  bool automatic_ = false;
  // By v1::EpochCause. An unspecified one is a miss that the provider reported.
  std::map<int, Tally> breaks_;
  // The calls that had each, and its newest words.
  std::map<v1::WarningCode, std::pair<int64_t, std::string>> warnings_;
  std::map<std::string, Tally> read_again_;
  std::map<std::string, ToolCost> tools_;
};

}  // namespace contextd
