#pragma once

#include <optional>

#include "service/engine/proxy/exchanges.h"
#include "service/http/message.h"
#include "service/http/proxy/joined_reply.h"
#include "service/http/proxy/restated_reply.h"

namespace contextd {

// A provider's reply on its way to the client. It passes byte for byte, unless it answers an edited body and has rounds
// to be joined or usage to be restated.
class ClientReply {
 public:
  // `edited` is the exchange whose edited body this answers, or null. `client` must outlive every call of a method.
  ClientReply(Responder& client, v1::Format format, int status, Headers headers, const Exchange* edited);

  void Write(absl::string_view bytes);
  // Ends a round, which came `whole` or broke off.
  enum class Next : uint8_t {
    kFinish,
    // The same reply takes another round.
    kRound,
    // The client's copy differs from the provider's, so its next call is understood only if that has been stored.
    kStoreAndFinish,
  };
  Next EndRound(bool whole);
  // Sends the closing events, without which a client does not go on.
  void Finish();

 private:
  void Pass(absl::string_view bytes);
  void Start();

  Responder& client_;
  const int status_;
  // Set until they are sent.
  std::optional<Headers> headers_;
  std::optional<JoinedReply> joined_;
  std::optional<RestatedReply> restated_;
  bool whole_ = false;
  std::string closing_;
};

}  // namespace contextd
