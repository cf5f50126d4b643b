#pragma once

#include <optional>
#include <string>

#include "contextd/v1/catalog.pb.h"
#include "service/cli/logs/transcript.h"

namespace contextd {

// What one conversation's input is priced by, for telling the reader. The server's ledger does the pricing.
struct Pricing {
  // `as_logged` is false where the replay has another model or prompt than the log's bills were for.
  static Pricing Of(const Transcript& transcript, std::string model, const v1::GetModelResponse& facts, bool as_logged);

  double Dollars(double cost) const;

  std::string model;
  std::string profile;
  // For a million plain input tokens.
  std::optional<double> input_price;
  double read_price = 1;
  double write_price = 1;
  // How long the cache lasts. 0: it is never taken to have expired.
  int seconds = 0;
  // The log's requests asked for Anthropic's cache of one hour.
  bool long_cache = false;
  // The log says when each message was sent.
  bool timed = false;
  // A log may lack the system prompt and the tools. Its first bill then shows how many tokens they were.
  int first_billed = 0;
  int unlogged_tokens = 0;
  // What the log's own bills come to, with their cost in plain input tokens.
  int64_t logged_tokens = 0;
  int64_t logged_cached = 0;
  double logged_cost = 0;
};

}  // namespace contextd
