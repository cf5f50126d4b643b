#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "contextd/v1/message.pb.h"
#include "service/http/message.h"

// Where a proxy request goes, with which headers, and what kind of call it is.
namespace contextd {

struct Upstream {
  absl::string_view name;
  absl::string_view url;
};

// Those that are built in.
inline constexpr auto kMakers = std::to_array<Upstream>({{"openai", "https://api.openai.com"},
                                                         {"anthropic", "https://api.anthropic.com"},
                                                         {"gemini", "https://generativelanguage.googleapis.com"}});

struct Destination {
  std::string upstream;
  std::string url;
  // Unspecified unless it is a model call.
  v1::Format format = v1::FORMAT_UNSPECIFIED;
  // Gemini and Vertex have it in the path. Azure has a deployment's name there, which its owner chose.
  std::string model;
  // See ClientCall.
  bool to_maker = false;
  std::string run;
};

class Routes {
 public:
  // Each flag is NAME=URL.
  static absl::StatusOr<Routes> Create(const std::vector<std::string>& flags);

  bool Has(const HttpRequest& request) const;
  // The request must be one that it has. A path that could leave the upstream's own is refused.
  absl::StatusOr<Destination> Find(const HttpRequest& request) const;

 private:
  std::map<std::string, std::string, std::less<>> urls_;
};

// Less those that concern one connection, and contextd's own.
Headers Forwarded(const Headers& headers);

// The provider's own refusal of a request that is too long, by which a client knows to compact it.
HttpReply TooLongError(const HttpRequest& request, int window);

// An error as that request's provider would spell it.
HttpReply ProviderError(const HttpRequest& request, int status, absl::string_view message);

}  // namespace contextd
