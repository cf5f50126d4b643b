#include "tests/support/service.h"

#include <google/protobuf/text_format.h>
#include <re2/re2.h>

#include <stdexcept>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "tests/support/await.h"

namespace contextd::test {

void Merge(const std::string& fields, google::protobuf::Message& message) {
  if (!google::protobuf::TextFormat::MergeFromString(fields, &message)) throw std::invalid_argument(fields);
}

Service::Service(Words flags, Words variables) : flags(std::move(flags)), variables_(std::move(variables)) {
  Restart();
}

void Service::Restart() {
  process_.reset();
  Words command = {InBuild("contextd"), "serve", "--listen=127.0.0.1:0", "--metrics_listen=127.0.0.1:0",
                   "--data_dir=" + data_.path()};
  command.insert(command.end(), flags.begin(), flags.end());
  process_ = std::make_unique<Process>(command, variables_);
  Await([&] {
    if (!process_->running()) throw std::runtime_error("the server did not start: " + process_->err());
    return RE2::PartialMatch(process_->out(), R"(gRPC +(\S+)\n +metrics +(\S+)\n)", &address_, &metrics_url_);
  });
  client_ = Client::Create({address_}).value();
}

std::unique_ptr<google::protobuf::Message> Service::RequestFor(const google::protobuf::Message& reply,
                                                               const std::string& fields) {
  const auto* type = google::protobuf::DescriptorPool::generated_pool()->FindMessageTypeByName(
      absl::StrReplaceAll(reply.GetTypeName(), {{"Response", "Request"}}));
  std::unique_ptr<google::protobuf::Message> request(
      google::protobuf::MessageFactory::generated_factory()->GetPrototype(type)->New());
  Merge(fields, *request);
  return request;
}

std::string Service::Metrics() const {
  Process curl({"curl", "--fail", "--silent", "--show-error", "--noproxy", "*", metrics_url_});
  if (curl.Wait() != 0) throw std::runtime_error(curl.err());
  return curl.out();
}

double Service::Metric(const std::string& prefix) const {
  const std::vector<std::string> lines = absl::StrSplit(Metrics(), '\n');
  double sum = 0;
  bool found = false;
  for (const std::string& line : lines) {
    if (!line.starts_with(prefix)) continue;
    sum += std::stod(line.substr(line.rfind(' ')));
    found = true;
  }
  if (!found) throw std::runtime_error("no sample starts with " + prefix);
  return sum;
}

void Service::Settle() const {
  Await([&] { return Metric("contextd_index_backlog") == 0; });
}

}  // namespace contextd::test
