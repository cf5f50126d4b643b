#pragma once

#include <google/protobuf/message.h>

#include <csignal>
#include <memory>

#include "service/rpc/client.h"
#include "tests/support/process.h"

namespace contextd::test {

// Sets fields from protobuf text format. Throws if it does not parse.
void Merge(const std::string& fields, google::protobuf::Message& message);

template <typename Message>
Message Proto(const std::string& fields) {
  Message message;
  Merge(fields, message);
  return message;
}

// The built binary, serving on loopback from a folder of its own.
class Service {
 public:
  explicit Service(Words flags = {}, Words variables = {});

  // Returns its exit code.
  int Stop(int signal = SIGKILL) { return process_->Stop(signal); }
  // Kills it if it is running, then starts it on the same folder and `flags`.
  void Restart();

  // The method is the one that returns `Reply`; `fields` is its request in text format.
  template <typename Reply>
  absl::StatusOr<Reply> Try(const std::string& fields) const {
    return client().Call<Reply>(*RequestFor(Reply(), fields));
  }
  template <typename Reply>
  Reply Call(const std::string& fields) const {
    return Try<Reply>(fields).value();
  }

  std::string Metrics() const;
  // The sum of the samples whose lines start with `prefix`.
  double Metric(const std::string& prefix) const;
  // Waits for background indexing.
  void Settle() const;

  const Client& client() const { return *client_; }
  const std::string& address() const { return address_; }
  const Process& process() const { return *process_; }
  const TempFolder& data() const { return data_; }

  Words flags;

 private:
  static std::unique_ptr<google::protobuf::Message> RequestFor(const google::protobuf::Message& reply,
                                                               const std::string& fields);

  TempFolder data_;
  Words variables_;
  std::unique_ptr<Process> process_;
  std::string address_;
  std::string metrics_url_;
  std::unique_ptr<Client> client_;
};

}  // namespace contextd::test
