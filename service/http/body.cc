#include "service/http/body.h"

#include "base/status.h"
#include "service/http/encoding.h"

namespace contextd {

absl::StatusOr<CarriedBody> CarryBody(FrontDoor& door, const Tenant& tenant, absl::string_view bytes,
                                      absl::string_view encoding, int most_mb) {
  // A compressed body's size is not known beforehand. One that proves larger than this counts as the largest.
  constexpr size_t kUsual = 2 << 20;
  const size_t most = static_cast<size_t>(most_mb) << 20;
  CarriedBody body;
  ASSIGN_OR_RETURN(body.hold, door.Carry(tenant, bytes.size()));
  absl::StatusOr<std::string> text = Decode(bytes, encoding, encoding.empty() ? most : std::min(most, kUsual));
  if (absl::IsOutOfRange(text.status()) && most > kUsual) {
    body.hold = nullptr;
    ASSIGN_OR_RETURN(body.hold, door.Carry(tenant, most));
    text = Decode(bytes, encoding, most);
  }
  ASSIGN_OR_RETURN(body.text, std::move(text));
  if (body.text.size() == bytes.size()) return body;
  body.hold = nullptr;
  ASSIGN_OR_RETURN(body.hold, door.Carry(tenant, body.text.size()));
  return body;
}

}  // namespace contextd
