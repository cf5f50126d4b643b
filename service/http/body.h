#pragma once

#include <string>

#include "service/frontdoor/front_door.h"

namespace contextd {

// A request's body, decompressed, and counted as in flight.
struct CarriedBody {
  std::string text;
  Admission::Hold hold;
};

// RESOURCE_EXHAUSTED if too much is in flight. For its other errors, see Decode.
absl::StatusOr<CarriedBody> CarryBody(FrontDoor& door, const Tenant& tenant, absl::string_view bytes,
                                      absl::string_view encoding, int most_mb);

}  // namespace contextd
