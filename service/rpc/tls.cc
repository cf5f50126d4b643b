#include "service/rpc/tls.h"

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/security/tls_certificate_provider.h>
#include <openssl/ssl.h>

#include "base/status.h"

namespace contextd {
namespace {

constexpr unsigned kRereadSeconds = 5;

// gRPC would start with bad files, and then fail every handshake.
absl::Status CheckFiles(const TlsOptions& options) {
  const std::unique_ptr<SSL_CTX, void (*)(SSL_CTX*)> trial(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX_set_default_passwd_cb(trial.get(), [](char*, int, int, void*) { return 0; });
  if (SSL_CTX_use_certificate_chain_file(trial.get(), options.cert_file.c_str()) != 1)
    return Invalid("--tls_cert_file: cannot read a PEM certificate from \"", options.cert_file, "\"");
  if (SSL_CTX_use_PrivateKey_file(trial.get(), options.key_file.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(trial.get()) != 1)
    return Invalid("--tls_key_file: cannot read the certificate's own key, as unencrypted PEM, from \"",
                   options.key_file, "\"");
  if (!options.client_ca_file.empty() && SSL_CTX_load_verify_file(trial.get(), options.client_ca_file.c_str()) != 1)
    return Invalid("--tls_client_ca_file: cannot read a PEM certificate from \"", options.client_ca_file, "\"");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> ServerCredentialsFrom(const TlsOptions& options) {
  const bool mutual = !options.client_ca_file.empty();
  if (options.cert_file.empty() && options.key_file.empty() && !mutual) return grpc::InsecureServerCredentials();
  RETURN_IF_ERROR(CheckFiles(options));
  grpc::experimental::TlsServerCredentialsOptions tls(
      std::make_shared<grpc::experimental::FileWatcherCertificateProvider>(options.key_file, options.cert_file,
                                                                           options.client_ca_file, kRereadSeconds));
  tls.watch_identity_key_cert_pairs();
  if (mutual) tls.watch_root_certs();
  tls.set_cert_request_type(mutual ? GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY
                                   : GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE);
  return grpc::experimental::TlsServerCredentials(tls);
}

}  // namespace contextd
