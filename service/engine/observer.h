#pragma once

#include <functional>
#include <string>

#include "base/call_context.h"
#include "contextd/v1/audit.pb.h"
#include "contextd/v1/session.pb.h"
#include "contextd/v1/tasks.pb.h"
#include "service/assembly/assemble.h"

namespace contextd {

// Told of each call after it commits, on the call's thread. `agent_id` is empty for an inline agent.
struct Observer {
  std::function<void(const CallContext&, const std::string& agent_id, const Assembly&)> assembled = [](auto&&...) {};
  // `cost` is InputCost's.
  std::function<void(const CallContext&, const std::string& agent_id, const v1::Usage&, double cost)> billed =
      [](auto&&...) {};
  // A call's estimate, or the correction of one, which may be negative.
  std::function<void(const CallContext&, const v1::Savings&)> booked = [](auto&&...) {};
  std::function<void(const CallContext&, const std::string& agent_id, const v1::Outcome&)> concluded = [](auto&&...) {};
  std::function<void(const CallContext&, const std::string& agent_id, const v1::PackTasksResponse&)> packed =
      [](auto&&...) {};
  std::function<void(const CallContext&, const std::string& agent_id)> handed_over = [](auto&&...) {};
};

}  // namespace contextd
