#include "service/rpc/client.h"

#include <google/protobuf/message.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/impl/codegen/proto_utils.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/files.h"
#include "base/status.h"
#include "service/rpc/call_and_wait.h"

namespace contextd {
namespace {

constexpr std::chrono::minutes kDeadline{5};

absl::StatusOr<std::string> ReadPem(const std::string& file) {
  return file.empty() ? std::string() : ReadTextFile(file);
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> CredentialsFrom(const ClientOptions& options) {
  if (options.cert_file.empty() != options.key_file.empty() || (options.ca_file.empty() && !options.cert_file.empty()))
    return Invalid("a client certificate needs all of --cert_file, --key_file and --ca_file");
  if (options.ca_file.empty()) return grpc::InsecureChannelCredentials();
  grpc::SslCredentialsOptions tls;
  ASSIGN_OR_RETURN(tls.pem_root_certs, ReadPem(options.ca_file));
  ASSIGN_OR_RETURN(tls.pem_cert_chain, ReadPem(options.cert_file));
  ASSIGN_OR_RETURN(tls.pem_private_key, ReadPem(options.key_file));
  return grpc::SslCredentials(tls);
}

}  // namespace

struct Client::Channel {
  std::string address;
  std::string api_key;
  std::shared_ptr<grpc::Channel> channel;
};

absl::StatusOr<std::unique_ptr<Client>> Client::Create(const ClientOptions& options) {
  ASSIGN_OR_RETURN(const auto credentials, CredentialsFrom(options));
  const std::string key(absl::StripAsciiWhitespace(options.api_key));
  if (!std::ranges::all_of(key, absl::ascii_isgraph)) return Invalid("the API key must be one word of ASCII");
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  return std::unique_ptr<Client>(new Client(std::make_unique<Channel>(
      Channel{options.address, key, grpc::CreateCustomChannel(options.address, credentials, arguments)})));
}

std::unique_ptr<Client> Client::Over(std::shared_ptr<grpc::Channel> channel) {
  return std::unique_ptr<Client>(new Client(std::make_unique<Channel>(Channel{.channel = std::move(channel)})));
}

Client::Client(std::unique_ptr<Channel> channel) : channel_(std::move(channel)) {}
Client::~Client() = default;

absl::Status Client::Call(const google::protobuf::Message& request, google::protobuf::Message& reply) const {
  const std::string method =
      absl::StrCat("/contextd.v1.ContextService/", absl::StripSuffix(request.GetDescriptor()->name(), "Request"));
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + kDeadline);
  if (!channel_->api_key.empty()) context.AddMetadata("authorization", "Bearer " + channel_->api_key);
  const grpc::Status status = CallAndWait(channel_->channel, method, context, request, reply);
  if (status.error_code() == grpc::UNAVAILABLE && !channel_->address.empty() &&
      channel_->channel->GetState(/*try_to_connect=*/false) != GRPC_CHANNEL_READY) {
    return absl::UnavailableError(
        absl::StrCat("no server answers at ", channel_->address,
                     "; start one with `contextd serve`, or set --server and, for TLS, --ca_file"));
  }
  return {static_cast<absl::StatusCode>(status.error_code()), status.error_message()};
}

}  // namespace contextd
