#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace grpc {
class ServerCredentials;
}

namespace contextd {

// PEM files. With none, the server speaks plain text.
struct TlsOptions {
  std::string cert_file;
  std::string key_file;
  // Every client must show a certificate that this authority signed.
  std::string client_ca_file;
};

// The files are checked now, and read again as they are renewed.
absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> ServerCredentialsFrom(const TlsOptions& options);

}  // namespace contextd
