#pragma once

#include "contextd/storage/frame.pb.h"
#include "memory/session/frame.h"
#include "service/formats/model.h"

namespace contextd {

// Corrects estimates by what the provider has billed the session. An assembly works in uncorrected tokens throughout,
// so that cached counts stay good: budgets are converted on the way in, and figures on the way out.
class Calibration {
 public:
  Calibration() = default;
  Calibration(const storage::Frame& frame, const Model& model);

  template <typename Tokens>
  Tokens Billed(Tokens estimated) const {
    return static_cast<Tokens>(int64_t{estimated} * per_thousand_ / kThousand);
  }
  // These convert every figure but the output's. Converting there and back never raises one.
  v1::Budget Billed(v1::Budget estimated) const;
  v1::Budget Estimated(v1::Budget billed) const;

 private:
  static constexpr int kThousand = 1000;

  int per_thousand_ = kThousand;
};

// Learns from the input tokens that were billed for the frame's last request, if its count was an estimate.
FrameEdit Calibrate(int billed, const storage::Frame& frame);

}  // namespace contextd
